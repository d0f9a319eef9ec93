from clues_engine.site.complaints import _describe


def test_file_that_may_not_be_read_is_named():
    # Built by hand, as root may read anything.
    error = Exception("An error occurred while trying to read the file 'vault.yml'.")
    error.__cause__ = PermissionError(13, "Permission denied", b"/srv/group_vars/vault.yml")
    assert _describe(error) == "this user may not read /srv/group_vars/vault.yml; mend its permissions"
