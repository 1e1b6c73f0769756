# A Ray cluster on AWS for customtex: a small head, and CPU and spot GPU workers that scale from zero.
# Set the region, the bucket and the workers' instance profile, then see docs/cluster.md.
cluster_name: customtex
max_workers: 48
idle_timeout_minutes: 5
upscaling_speed: 2.0
auth_mode: token

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # it drives; tasks run on the workers
    node_config:
      InstanceType: m6i.xlarge
      BlockDeviceMappings: &disk
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 200, VolumeType: gp3}}
  cpu:
    min_workers: 0
    max_workers: 16
    resources: {CPU: 8}
    node_config:
      InstanceType: m6i.2xlarge
      BlockDeviceMappings: *disk
      IamInstanceProfile: &profile {Name: customtex-worker}  # may read and write the bucket
  gpu:
    min_workers: 0
    max_workers: 32
    resources: {CPU: 4, GPU: 1}  # of 8 cores; the others render training views
    node_config:
      InstanceType: g6e.2xlarge
      InstanceMarketOptions: {MarketType: spot}
      BlockDeviceMappings: *disk
      IamInstanceProfile: *profile

file_mounts:
  ~/customtex: .
rsync_exclude: ["**/.git", "**/.git/**"]
rsync_filter: [.gitignore]

initialization_commands: []
setup_commands:
  # Ray needs the same Python, to the patch, on every node.
  - python3 -m pip install --user uv
  - python3 -m uv venv --allow-existing --python 3.11.13 ~/venv
  - python3 -m uv pip install --python ~/venv 'ray[default]==2.61.0' boto3 "$HOME/customtex[qalign,s3,usd]"
  - grep -q venv/bin ~/.bashrc || echo 'export PATH=$HOME/venv/bin:$PATH' >> ~/.bashrc
head_setup_commands: []
worker_setup_commands: []

# A job starts where the head did, with its environment. So a bare
# `ray job submit pipelines/texture_dataset.py` finds the script, its manifest and its output.
head_start_ray_commands:
  - ray stop
  - >-
    cd ~/customtex && ulimit -n "$(ulimit -Hn)" &&
    CUSTOMTEX_MANIFEST=manifests/table-1.csv
    CUSTOMTEX_OUT=s3://your-bucket/customtex/dataset
    CUSTOMTEX_NIGHTLY=s3://your-bucket/customtex/nightly
    ray start --head --port=6379 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n "$(ulimit -Hn)" && ray start --address="$RAY_HEAD_IP:6379" --disable-usage-stats
