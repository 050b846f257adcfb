import pytest

from chaostrace import installation
from chaostrace.errors import ChaostraceError


def test_a_feature_of_the_full_package_says_what_to_install_only_where_that_is_absent(monkeypatch):
    installation.require_full_package("`bench`")
    monkeypatch.setattr(installation, "FULL", "chaostrace-that-is-not-installed")
    with pytest.raises(ChaostraceError, match=r"^`bench` needs the full chaostrace package.*pip install \.$"):
        installation.require_full_package("`bench`")
