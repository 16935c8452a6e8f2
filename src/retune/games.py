"""The Atari games: their names, and what random and human play score in them.

The scores are those in common use since Wang et al. (2016), "Dueling Network Architectures for Deep
Reinforcement Learning", as Dopamine has them.
"""

from functools import cache

from retune.spelling import fold

_ATARI_100K = {
    "Alien": (227.8, 7127.7),
    "Amidar": (5.8, 1719.5),
    "Assault": (222.4, 742.0),
    "Asterix": (210.0, 8503.3),
    "BankHeist": (14.2, 753.1),
    "BattleZone": (2360.0, 37187.5),
    "Boxing": (0.1, 12.1),
    "Breakout": (1.7, 30.5),
    "ChopperCommand": (811.0, 7387.8),
    "CrazyClimber": (10780.5, 35829.4),
    "DemonAttack": (152.1, 1971.0),
    "Freeway": (0.0, 29.6),
    "Frostbite": (65.2, 4334.7),
    "Gopher": (257.6, 2412.5),
    "Hero": (1027.0, 30826.4),
    "Jamesbond": (29.0, 302.8),
    "Kangaroo": (52.0, 3035.0),
    "Krull": (1598.0, 2665.5),
    "KungFuMaster": (258.5, 22736.3),
    "MsPacman": (307.3, 6951.6),
    "Pong": (-20.7, 14.6),
    "PrivateEye": (24.9, 69571.3),
    "Qbert": (163.9, 13455.0),
    "RoadRunner": (11.5, 7845.0),
    "Seaquest": (68.4, 42054.7),
    "UpNDown": (533.4, 11693.2),
}
_OTHERS = {
    "Asteroids": (719.1, 47388.7),
    "Atlantis": (12850.0, 29028.1),
    "BeamRider": (363.9, 16926.5),
    "Berzerk": (123.7, 2630.4),
    "Bowling": (23.1, 160.7),
    "Centipede": (2090.9, 12017.0),
    "DoubleDunk": (-18.6, -16.4),
    "Enduro": (0.0, 860.5),
    "FishingDerby": (-91.7, -38.7),
    "Gravitar": (173.0, 3351.4),
    "IceHockey": (-11.2, 0.9),
    "MontezumaRevenge": (0.0, 4753.3),
    "NameThisGame": (2292.3, 8049.0),
    "Phoenix": (761.4, 7242.6),
    "Pitfall": (-229.4, 6463.7),
    "Riverraid": (1338.5, 17118.0),
    "Robotank": (2.2, 11.9),
    "Skiing": (-17098.1, -4336.9),
    "Solaris": (1236.3, 12326.7),
    "SpaceInvaders": (148.0, 1668.7),
    "StarGunner": (664.0, 10250.0),
    "Tennis": (-23.8, -8.3),
    "TimePilot": (3568.0, 5229.2),
    "Tutankham": (11.4, 167.6),
    "Venture": (0.0, 1187.5),
    "VideoPinball": (0.0, 17667.9),
    "WizardOfWor": (563.5, 4756.5),
    "YarsRevenge": (3092.9, 54576.9),
    "Zaxxon": (32.5, 9173.3),
}
ATARI_100K = tuple(_ATARI_100K)
RANDOM_AND_HUMAN: dict[str, tuple[float, float]] = _ATARI_100K | _OTHERS
MINATAR = tuple(
    f"MinAtar/{game}-v{version}"  # v0 has all six actions, and v1 those that the game uses
    for game in ("Asterix", "Breakout", "Freeway", "Seaquest", "SpaceInvaders")
    for version in (1, 0)
)
_NEED_TWO_PLAYERS = {"combat", "joust", "maze_craze", "warlords"}


@cache
def rom_ids() -> dict[str, str]:
    """Every playable game, from its name as ALE v5 spells it to the name of its ROM."""
    from ale_py import roms

    return {rom.title().replace("_", ""): rom for rom in roms.get_all_rom_ids() if rom not in _NEED_TWO_PLAYERS}


@cache
def _by_folded_name() -> dict[str, str]:
    return {fold(game): game for game in rom_ids()}


def stated_stickiness(name: object) -> float | None:
    """The chance of a sticky action that an id of ALE's stands for. A game's bare name states none."""
    if atari_name(name):
        for ending, chance in (("-v5", 0.25), ("NoFrameskip-v4", 0.0)):
            if str(name).strip().endswith(ending):
                return chance
    return None


def is_minatar(game: str) -> bool:
    return game.startswith("MinAtar/")


def game_title(game: str) -> str:
    """`Breakout`, for the game of that name in Atari or in MinAtar."""
    return game.removeprefix("MinAtar/").rpartition("-")[0] if is_minatar(game) else atari_name(game) or game


def atari_name(name: object) -> str | None:
    """ALE v5's spelling of `ms_pacman`, `ALE/MsPacman-v5` or `MsPacmanNoFrameskip-v4`; None for other names."""
    folded = fold(str(name).strip().removeprefix("ALE/").removesuffix("-v5").removesuffix("NoFrameskip-v4"))
    return _by_folded_name().get(folded)
