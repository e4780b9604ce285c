package oomkill

import (
	"testing"
	"testing/fstest"
)

func TestFindCounterPrefersTheProcessCgroup(t *testing.T) {
	for memberships, expected := range map[string]uint64{
		"0::/system.slice/hostler.service\n":          2,
		"4:cpu,memory:/hostler\n0::/\n":               3,
		"4:memory:/docker/mounted-at-top\n":           4,
		"0::/without-memory-controller\n":             5,
		"0::/../../outside-the-namespace\nnonsense\n": 5,
		"": 5,
	} {
		root := fstest.MapFS{
			"proc/self/cgroup": {Data: []byte(memberships)},
			"sys/fs/cgroup/system.slice/hostler.service/memory.events": {Data: []byte("oom 9\noom_kill 2\noom_group_kill 0\n")},
			"sys/fs/cgroup/memory/hostler/memory.oom_control":          {Data: []byte("oom_kill_disable 0\nunder_oom 0\noom_kill 3\n")},
			"sys/fs/cgroup/memory/memory.oom_control":                  {Data: []byte("oom_kill 4\n")},
			"proc/vmstat": {Data: []byte("pgfault 7\noom_kill 5\n")},
		}
		if count, ok := FindCounterIn(root).Read(); !ok || count != expected {
			t.Errorf("in cgroups %q: read %d, %t; expected %d", memberships, count, ok, expected)
		}
	}
	if count, ok := FindCounterIn(fstest.MapFS{}).Read(); ok || count != 0 {
		t.Errorf("without counter files: read %d, %t", count, ok)
	}
}
