package openshift_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/openshift"
)

const (
	betaOS       = "beta.kubernetes.io/os"
	attachDetach = "volumes.kubernetes.io/controller-managed-attach-detach"
	mco          = "machineconfiguration.openshift.io/"
)

type texts = map[string]string

func (c *cluster) mark(labels, annotations texts) {
	c.do(http.MethodPatch, c.nodePath(), map[string]any{"metadata": map[string]any{"labels": labels, "annotations": annotations}})
}

func TestLabelsThatTheKubeletPutsBack(t *testing.T) {
	withNode(t, func(c *cluster) {
		own := texts{
			corev1.LabelHostname: "host", corev1.LabelOSStable: "windows", betaOS: "windows",
			corev1.LabelArchStable: "amd64", "beta.kubernetes.io/arch": "amd64", corev1.LabelWindowsBuild: "10.0.20348",
		}
		c.mark(own, texts{attachDetach: "true"})
		for label, value := range own {
			for _, spec := range []openshift.NodeSpec{{Name: c.name, Labels: texts{label: "other"}}, {Name: c.name, RemoveLabels: []string{label}}} {
				warnings := once(c, openshift.EnsureNode, spec, ensure.Unchanged).Warnings
				require.Len(c, warnings, 1)
				assert.Contains(c, warnings[0], "the kubelet owns labels["+label+"], so it stays "+value)
			}
		}
		assert.Empty(c, once(c, openshift.EnsureNode, openshift.NodeSpec{Name: c.name, Labels: own}, ensure.Unchanged).Warnings)

		spec := openshift.NodeSpec{Name: c.name, Labels: texts{corev1.LabelTopologyZone: "a"}, Capacity: texts{"kubernetes.io/batch-cpu": "3"}, RemoveAnnotations: []string{attachDetach}}
		result := twice(c, openshift.EnsureNode, spec, ensure.Updated)
		assert.Equal(c, "capacity[kubernetes.io/batch-cpu] labels[topology.kubernetes.io/zone]", paths(result.Report))
		assert.Contains(c, result.Warnings[0], "the kubelet owns annotations["+attachDetach)
	})
}

func TestBetaLabelsFollowTheStableOnes(t *testing.T) {
	everywhere(t, func(c *cluster) {
		spec := openshift.NodeSpec{Name: c.name, CPU: "1", Memory: "1G", Labels: texts{corev1.LabelOSStable: "linux", betaOS: "plan9"}}
		result := twice(c, openshift.EnsureNode, spec, ensure.Created)
		require.Len(c, result.Warnings, 1)
		assert.Contains(c, result.Warnings[0], "the node controller copies labels[kubernetes.io/os] to labels["+betaOS+"]")

		c.mark(texts{betaOS: "plan9"}, nil)
		c.until("the label put back", func() bool { return c.node().Labels[betaOS] == "linux" })
		assert.Len(c, once(c, openshift.EnsureNode, openshift.NodeSpec{Name: c.name, RemoveLabels: []string{betaOS}}, ensure.Unchanged).Warnings, 1)

		spec.Labels[corev1.LabelOSStable] = "plan9"
		assert.Empty(c, twice(c, openshift.EnsureNode, spec, ensure.Updated).Warnings)
	})
}

func TestWarningsOfOpenShiftsControllers(t *testing.T) {
	const (
		label, cordon, uncordon, unchanged = "label", "cordon", "uncordon", "unchanged"
		drain, remove, ready, reboot       = "drain", "remove", "ready", "reboot"
	)
	machine := texts{"machine.openshift.io/machine": "openshift-machine-api/worker-a-1"}
	controlPlane := texts{"node-role.kubernetes.io/control-plane": ""}
	everyCall := func(text string) texts {
		return texts{label: text, cordon: text, uncordon: text, unchanged: text, drain: text, remove: text, ready: text, reboot: text}
	}
	for name, test := range map[string]struct {
		labels, annotations texts
		want                texts // part of each call's warning; the other calls have none
	}{
		"worker at rest": {
			labels:      texts{"node-role.kubernetes.io/worker": ""},
			annotations: texts{mco + "state": "Done", mco + "currentConfig": "a", mco + "desiredConfig": "a", mco + "controlPlaneTopology": "SingleReplica"},
		},
		"infrastructure node beside a single node": {
			labels: texts{"node-role.kubernetes.io/infra": ""}, annotations: texts{mco + "controlPlaneTopology": "SingleReplica"},
		},
		"machine": {annotations: machine, want: texts{
			label: "worker-a-1 backs the node", drain: "MachineHealthCheck", remove: "scale its MachineSet", reboot: "MachineHealthCheck",
		}},
		"update announced": {annotations: texts{mco + "state": "Done", mco + "currentConfig": "a", mco + "desiredConfig": "b"}, want: everyCall("machine-config update")},
		"new image":        {annotations: texts{mco + "desiredImage": "b"}, want: everyCall("machine-config update")},
		"updating":         {annotations: texts{mco + "state": "Working"}, want: everyCall("machine-config update")},
		"degraded":         {annotations: texts{mco + "state": "Degraded", mco + "reason": "disk full"}, want: everyCall("disk full")},
		"control plane": {labels: controlPlane, want: texts{
			cordon: "control-plane", drain: "one at a time", remove: "etcd", reboot: "control-plane",
		}},
		"master": {labels: texts{"node-role.kubernetes.io/master": ""}, want: texts{
			cordon: "control-plane", drain: "Force", remove: "control-plane", reboot: "control-plane",
		}},
		"single node": {labels: controlPlane, annotations: texts{mco + "controlPlaneTopology": "SingleReplica"}, want: texts{
			cordon: "single-node", drain: "OAuth", remove: "single-node", reboot: "single-node",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			onFake(t, func(c *cluster) {
				c.report(corev1.ConditionTrue, "1")
				c.mark(test.labels, test.annotations)
				check := func(call string, warnings []string) {
					c.Helper()
					if want, warns := test.want[call]; warns {
						assert.Contains(c, strings.Join(warnings, "\n"), want, call)
					} else {
						assert.Empty(c, warnings, call)
					}
				}
				check(label, once(c, openshift.EnsureNode, openshift.NodeSpec{Name: c.name, Labels: texts{"a": "b"}}, ensure.Updated).Warnings)
				check(cordon, once(c, openshift.EnsureNode, openshift.NodeSpec{Name: c.name, Unschedulable: new(true)}, ensure.Updated).Warnings)
				check(uncordon, once(c, openshift.EnsureNode, openshift.NodeSpec{Name: c.name, Unschedulable: new(false)}, ensure.Updated).Warnings)
				assert.Len(c, c.sent(func() {
					check(unchanged, must(openshift.EnsureNode(c.Context(), c.client, openshift.NodeSpec{Name: c.name}, nil)).Warnings)
				}), 1)
				check(ready, once(c, openshift.WaitForNode, openshift.NodeWait{Name: c.name}, ensure.Unchanged).Warnings)
				check(reboot, must(openshift.WaitForNode(c.Context(), c.client, openshift.NodeWait{Name: c.name, PreviousBootID: "1"}, dryRun)).Warnings[1:])
				check(drain, once(c, openshift.EnsureDrained, openshift.DrainSpec{Node: c.name}, ensure.Updated).Warnings)
				check(remove, once(c, openshift.RemoveNode, openshift.NodeRemoval{Name: c.name}, ensure.Removed).Warnings[1:])
			})
		})
	}
}

func TestRefusedDrainOfAControlPlaneNodeExplainsGuardPods(t *testing.T) {
	withNode(t, func(c *cluster) {
		c.mark(texts{"node-role.kubernetes.io/master": ""}, nil)
		c.addPod("etcd-guard", unmanaged)
		result, err := openshift.EnsureDrained(c.Context(), c.client, openshift.DrainSpec{Node: c.name}, dryRun)
		require.ErrorIs(c, err, ensure.ErrRefused)
		assert.Contains(c, strings.Join(result.Warnings, ""), "guard pods")
	})
}
