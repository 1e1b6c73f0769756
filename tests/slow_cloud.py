"""For Ray's autoscaler: nodes that are processes on this machine, and take a while to start."""

import time

from ray.autoscaler._private.fake_multi_node.node_provider import FakeMultiNodeProvider
from ray.autoscaler.tags import TAG_RAY_USER_NODE_TYPE

BOOT_SECONDS = 6


class SlowCloud(FakeMultiNodeProvider):
    def __init__(self, provider_config, cluster_name):
        super().__init__(provider_config, cluster_name)
        self.node_tags(provider_config["head_node_id"])[TAG_RAY_USER_NODE_TYPE] = "head"

    def create_node_with_resources_and_labels(self, *arguments):
        time.sleep(BOOT_SECONDS)
        super().create_node_with_resources_and_labels(*arguments)
