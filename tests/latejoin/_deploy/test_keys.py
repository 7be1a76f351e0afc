import ipaddress

import pytest
from cryptography import x509

from latejoin._deploy import keys
from latejoin_core.errors import InputError


@pytest.fixture
def pair(tmp_path):
    keys.make_site_keys(tmp_path / "north.key", tmp_path / "north.pub")
    return tmp_path / "north.key", tmp_path / "north.pub"


def test_the_two_halves_belong_together_and_only_the_owner_reads_the_private_one(pair):
    private, public = pair
    assert keys.public_half(private) == keys.read_public_key(public)
    assert private.stat().st_mode & 0o777 == 0o600


def test_keys_are_never_replaced(pair):
    before = pair[0].read_bytes()
    with pytest.raises(InputError, match="never replaced"):
        keys.make_site_keys(*pair)
    assert pair[0].read_bytes() == before


def test_a_file_of_the_wrong_kind_is_named(pair):
    private, public = pair
    with pytest.raises(InputError, match="must never leave its site"):
        keys.read_public_key(private)
    with pytest.raises(InputError, match="not a site's private key"):
        keys.public_half(public)
    with pytest.raises(InputError, match="not a certificate"):
        keys.read_certificate(public)
    with pytest.raises(InputError, match="Cannot read"):
        keys.read_public_key(public.with_name("south.pub"))


def test_the_certificate_names_its_hosts_and_is_no_authority(tmp_path):
    keys.make_certificate(tmp_path / "c.crt", tmp_path / "c.key", ["hub.example", "192.0.2.1"])
    extensions = x509.load_pem_x509_certificate((tmp_path / "c.crt").read_bytes()).extensions
    names = extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    assert [name.value for name in names] == ["hub.example", ipaddress.ip_address("192.0.2.1")]
    assert not extensions.get_extension_for_class(x509.BasicConstraints).value.ca


@pytest.mark.parametrize("host", ["hub.example:9092", "https://hub.example", "", "two words"])
def test_a_host_with_a_port_or_scheme_is_refused(tmp_path, host):
    with pytest.raises(InputError, match="not a host name"):
        keys.make_certificate(tmp_path / "c.crt", tmp_path / "c.key", [host])
    assert not list(tmp_path.iterdir())


def test_a_certificate_needs_its_own_key(tmp_path):
    for name in "ab":
        keys.make_certificate(tmp_path / f"{name}.crt", tmp_path / f"{name}.key", ["hub.example"])
    keys.check_certificate_key(tmp_path / "a.crt", tmp_path / "a.key")
    with pytest.raises(InputError, match="not the unencrypted private key"):
        keys.check_certificate_key(tmp_path / "a.crt", tmp_path / "b.key")
