accelerator: auto # or cpu, gpu
precision: auto # or 32-true, bf16-mixed, 16-mixed
compile: false
threads: null
