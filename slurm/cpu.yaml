# For `sfgda submit --cluster slurm/cpu.yaml`. Copy it, and fill in what your site needs.

# Empty: SBATCH_PARTITION, SBATCH_ACCOUNT and SBATCH_QOS, or else the site's defaults.
partition:
account:
qos:

gpus: 0
device: cpu

# For each job.
workers: 8           # each takes one core
memory_gb: 32
time_minutes: 1440   # a job that reaches it is requeued, and goes on with its unfinished runs
job_minutes: 240     # the estimated work that a job is given; less means more jobs at once

# The site's limits.
max_jobs: 1000        # queued or running at once. Jobs are lengthened until the grid fits
max_array_size: 1000  # a lower MaxArraySize is found out at submission

# Shell lines to run first, such as `- module load python`.
setup: []

# Other options of sbatch, such as {constraint: avx512, mail-type: FAIL}.
sbatch: {}

# Other workers, memory_gb or time_minutes for some of the work.
methods: {}    # such as {pathnn: {memory_gb: 64}}
datasets:      # one stage on images can take a day, and would leave a job's other cores idle
  MNIST: {workers: 1, memory_gb: 12}
  CIFAR10: {workers: 1, memory_gb: 12}
