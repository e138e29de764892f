package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPlanCgroups(t *testing.T) {
	for name, tc := range map[string]struct {
		membership, mountinfo string
		want                  []cgroup
	}{
		"v2 goes below the root": {
			"0::/user.slice/session-3.scope\n",
			"35 24 0:30 / /sys/fs/cgroup rw,nosuid shared:9 - cgroup2 cgroup2 rw,nsdelegate\n",
			[]cgroup{{Dir: "/sys/fs/cgroup/n"}},
		},
		"hybrid uses v1, below the caller": {
			"3:cpuset:/\n2:cpu,cpuacct:/user.slice\n1:name=systemd:/a:b.scope\n0::/other\n",
			"30 24 0:26 / /sys/fs/cgroup ro - tmpfs tmpfs ro,mode=755\n" +
				"31 30 0:27 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n" +
				"32 30 0:28 / /sys/fs/cgroup/systemd rw - cgroup cgroup rw,xattr,name=systemd\n" +
				"33 30 0:29 / /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n",
			[]cgroup{{"/sys/fs/cgroup/systemd/a:b.scope/n", "name=systemd"}, {"/sys/fs/cgroup/cpu,cpuacct/user.slice/n", "cpu,cpuacct"}},
		},
		"v1 in a container that sees only its own part": {
			"4:memory:/docker/abc/job\n",
			"40 30 0:31 /docker/abc /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n",
			[]cgroup{{"/sys/fs/cgroup/memory/job/n", "memory"}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			plan, err := planCgroups("n", tc.membership, tc.mountinfo)
			require.NoError(t, err)
			assert.Equal(t, tc.want, plan)
		})
	}

	_, err := planCgroups("n", "0::/\n", "24 1 8:1 / / rw - ext4 /dev/sda1 rw\n")
	assert.ErrorContains(t, err, "none are mounted")
}
