package openshift

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/shirou/gopsutil/v3/cpu"
	"github.com/shirou/gopsutil/v3/mem"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// withMachineDefaults adds this machine's CPUs and memory, where the spec of a new node leaves them unset.
// It warns if the node seems to be another machine.
func (r resources) withMachineDefaults(ctx context.Context, node string) (_ resources, warnings []string, _ error) {
	defaults := corev1.ResourceList{}
	for name, detect := range map[corev1.ResourceName]func(context.Context) (int64, error){
		corev1.ResourceCPU: machineCPUs, corev1.ResourceMemory: usableMemory,
	} {
		if _, set := r.capacity[name]; set || slices.Contains(r.remove, string(name)) {
			continue
		}
		amount, err := detect(ctx)
		if err != nil {
			return r, nil, fmt.Errorf("this machine's %s cannot be detected; set it in the spec: %w", name, err)
		}
		defaults[name] = *resource.NewQuantity(amount, resource.DecimalSI)
	}
	if hostname, _ := os.Hostname(); len(defaults) > 0 && !sameHost(strings.ToLower(hostname), node) {
		warnings = []string{fmt.Sprintf("the capacity of %v was taken from the machine that runs this program, whose host name is not the node's name; set CPU and Memory", sortedKeys(defaults))}
	}
	r.capacity = overlaid(defaults, r.capacity)
	return r, warnings, nil
}

func machineCPUs(ctx context.Context) (int64, error) {
	count, err := cpu.CountsWithContext(ctx, true)
	return int64(count), err
}

// usableMemory is 80% of the total, which leaves room for the system.
func usableMemory(ctx context.Context) (int64, error) {
	memory, err := mem.VirtualMemoryWithContext(ctx)
	if err != nil {
		return 0, err
	}
	return int64(memory.Total * 4 / 5), nil //nolint:gosec // far below the limit
}

// sameHost treats a short host name as equal to any full name that begins with it.
func sameHost(a, b string) bool {
	return a == b || strings.HasPrefix(a, b+".") || strings.HasPrefix(b, a+".")
}
