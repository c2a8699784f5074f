accelerator: auto # or cpu, gpu
precision: auto # or 32-true, bf16-mixed, 16-mixed
compile: false
threads: null
devices: 1 # processes on each node, for PPO
nodes: 1
