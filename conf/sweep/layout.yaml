# Does mahjong learn better in the compact action layout than in the older one?
- experiment=mahjong
- env.layout=145,211
- seed=range(5)
