# For `sfgda submit --cluster slurm/gpu.yaml`. Copy it, and fill in what your site needs.

# Empty: SBATCH_PARTITION, SBATCH_ACCOUNT and SBATCH_QOS, or else the site's defaults.
partition:
account:
qos:

gpus: 1        # for each job, asked for as --gres=gpu:N
gpu_type:      # such as a100
device: cuda   # cuda or cpu. With cuda, a job that finds no GPU fails

# For each job. One run cannot keep a GPU busy, so several workers share it.
workers: 4          # each takes one core; allow 8 GB of the GPU's memory for each
memory_gb: 32
time_minutes: 720   # a job that reaches it is requeued, and goes on with its unfinished runs
job_minutes: 120    # the estimated work that a job is given; less means more jobs at once

# The site's limits.
max_jobs: 1000        # queued or running at once. Jobs are lengthened until the grid fits
max_array_size: 1000  # a lower MaxArraySize is found out at submission

# Shell lines to run first, such as `- module load cuda`.
setup: []

# Other options of sbatch, such as {constraint: a100, mail-type: FAIL}.
sbatch: {}

# Other workers, memory_gb or time_minutes for some of the work.
methods: {}    # such as {pathnn: {workers: 2}}
datasets: {}   # such as {CIFAR10: {memory_gb: 64, time_minutes: 1440}}
