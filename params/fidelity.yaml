# Do our DER and DrQ(ε) learn as the published runs do? The first iteration of each, in all 26 games.
# A game's seed is its place in this list, from 0: runs with one seed would start from the same weights.
notebook: train_value_agent
fixed: {iterations: 1, eval_episodes: 0}
grid: {agent: [der, drq_eps]}
parts:
  - fixed: {game: Alien, seed: 0}
  - fixed: {game: Amidar, seed: 1}
  - fixed: {game: Assault, seed: 2}
  - fixed: {game: Asterix, seed: 3}
  - fixed: {game: BankHeist, seed: 4}
  - fixed: {game: BattleZone, seed: 5}
  - fixed: {game: Boxing, seed: 6}
  - fixed: {game: Breakout, seed: 7}
  - fixed: {game: ChopperCommand, seed: 8}
  - fixed: {game: CrazyClimber, seed: 9}
  - fixed: {game: DemonAttack, seed: 10}
  - fixed: {game: Freeway, seed: 11}
  - fixed: {game: Frostbite, seed: 12}
  - fixed: {game: Gopher, seed: 13}
  - fixed: {game: Hero, seed: 14}
  - fixed: {game: Jamesbond, seed: 15}
  - fixed: {game: Kangaroo, seed: 16}
  - fixed: {game: Krull, seed: 17}
  - fixed: {game: KungFuMaster, seed: 18}
  - fixed: {game: MsPacman, seed: 19}
  - fixed: {game: Pong, seed: 20}
  - fixed: {game: PrivateEye, seed: 21}
  - fixed: {game: Qbert, seed: 22}
  - fixed: {game: RoadRunner, seed: 23}
  - fixed: {game: Seaquest, seed: 24}
  - fixed: {game: UpNDown, seed: 25}
