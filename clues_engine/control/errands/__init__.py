"""Work on nodes that needs a live line to each: releases, migrations, and looking after the image store."""
