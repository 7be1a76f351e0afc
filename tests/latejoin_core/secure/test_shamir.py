from itertools import combinations

from latejoin_core.secure.shamir import recover, split


def test_any_threshold_of_shares_gives_the_secrets_back_and_fewer_do_not():
    secrets = [bytes(32), b"\xff" * 32, bytes(range(32))]
    held = list(zip(*(split(secret, 5, 3) for secret in secrets), strict=True))
    for count in (2, 3, 5):
        for places in combinations(range(5), count):
            found = recover({place: held[place] for place in places})
            assert found == secrets if count >= 3 else not set(found) & set(secrets)
