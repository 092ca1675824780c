package kubelet

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// makeCgroups makes a cgroup below this process's own, in each v1 hierarchy. It returns those that it
// has made, beside an error too.
func makeCgroups() (made []string, _ error) {
	own, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	name := "ensure-node-" + rand.Text()
	for line := range strings.Lines(string(own)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3) // ID, controllers, path
		if fields[1] == "" {
			continue // the v2 hierarchy
		}
		parent := filepath.Join("/sys/fs/cgroup", strings.TrimPrefix(fields[1], "name="), fields[2])
		cgroup := filepath.Join(parent, name)
		if err := os.Mkdir(cgroup, 0o700); err != nil {
			return made, err
		}
		made = append(made, cgroup)
		if fields[1] == "cpuset" { // no process can enter one that has no CPUs or memory
			if err := errors.Join(copyFile(parent, cgroup, "cpuset.cpus"), copyFile(parent, cgroup, "cpuset.mems")); err != nil {
				return made, err
			}
		}
	}
	if len(made) == 0 {
		return nil, errors.New("the test bed of kubelets needs cgroup v1, and this machine has only v2")
	}
	return made, nil
}

func copyFile(from, to, name string) error {
	content, err := os.ReadFile(filepath.Join(from, name)) //nolint:gosec // our own cgroup
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(to, name), content, 0o600) //nolint:gosec // a cgroup that we made
}

// removeCgroups removes each cgroup with all those below it.
func removeCgroups(cgroups []string) (failure error) {
	var all []string
	for _, cgroup := range cgroups {
		failure = errors.Join(failure, filepath.WalkDir(cgroup, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				all = append(all, path)
			}
			return err
		}))
	}
	deadline := time.Now().Add(time.Minute)
	for _, cgroup := range slices.Backward(all) {
		err := os.Remove(cgroup)
		// A killed process leaves its cgroup a moment after it has been reaped.
		for ; errors.Is(err, syscall.EBUSY) && time.Now().Before(deadline); err = os.Remove(cgroup) {
			time.Sleep(10 * time.Millisecond)
		}
		failure = errors.Join(failure, err)
	}
	return failure
}
