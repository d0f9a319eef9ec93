# Every make of the build reads this first, through MAKEFILES. It lies in the build's private folder.
clues.file := $(lastword $(MAKEFILE_LIST))
clues.folder := $(dir $(clues.file))
MAKEFILE_LIST := $(filter-out $(clues.file),$(MAKEFILE_LIST))
clues.done :=
$(clues.file): ;

# SHELL becomes a link to our wrapper, named after the makefile's own shell. It stays one word with the same last
# part, as .ONESHELL needs.
clues.first = $(firstword $(SHELL))
clues.shell = $(if $(findstring ..,$(clues.first)),$(abspath $(clues.first)),$(clues.first))
clues.link = $(clues.folder)as/$(clues.shell)
clues.linking = mkdir -p '$(dir $(clues.link))' && ln -s '$(clues.folder)wrapper' '$(clues.link)' 2>/dev/null

define clues.wrapping
clues.done := yes
clues.command := $$(if $$(wildcard $$(clues.link)),,$$(clues.linking))
$$(if $$(clues.command),$$(foreach SHELL,/bin/sh,$$(foreach .SHELLFLAGS,-c,$$(shell $$(clues.command)))))
override SHELL := $$(strip $$(clues.link) $$(wordlist 2,99,$$(SHELL)))
override CLUES_MAKE_TARGET = $$@
override CLUES_MAKE_NEEDS = $$(if $$(word 200,$$? $$|),*,$$? $$|)
override CLUES_MAKE_PROGRAM = $$(MAKE)
export CLUES_MAKE_TARGET CLUES_MAKE_NEEDS CLUES_MAKE_PROGRAM
endef
clues.wrap = $(if $(clues.done),,$(eval $(clues.wrapping)))
unexport $(filter clues.%,$(.VARIABLES)) clues.command

# Make expands these two once it has read every makefile. A makefile may set one of them for itself.
GPATH += $(clues.wrap)
.EXTRA_PREREQS = $(clues.wrap)
