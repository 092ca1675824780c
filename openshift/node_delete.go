package openshift

import (
	"context"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/openshift/internal/kube"
)

// nodeDeletion is the last part of RemoveNode. It deletes the node, and waits until the node is gone.
type nodeDeletion struct {
	*session
	removal NodeRemoval
	target  removalTarget
}

func (r *nodeDeletion) Plan(ctx context.Context, past converge.History) (plan converge.Plan, _ error) {
	const replaced = "a new node has registered under the same name, and is not deleted"
	if r.removal.Drain != nil {
		converge.BeginWait(ctx) // the server has accepted the requests of the drain
	}
	read := r.readNode
	if r.target.node != nil && r.target.node.DeletionTimestamp != nil {
		read = r.followNode // only the wait for the finalizers is left
	}
	err := r.target.refresh(ctx, read, r.removal.Name)
	plan.LastWarnings = r.target.controllerWarnings
	plan.Predict = func(ctx context.Context) { r.predictNode(ctx, r.removal.Name, nodeState{}) }
	switch node := r.target.node; {
	case err != nil:
	case r.target.replaced && !past.Sent():
		err = errs.Conflict(replaced)
	case r.target.replaced:
		plan.Warnings = []string{replaced}
	case r.target.gone:
	case node.DeletionTimestamp != nil:
		plan.Wait = converge.Status("the node is being deleted, and is held by the finalizers %v", node.Finalizers)
		plan.Warnings = []string{plan.Wait.Text}
	default:
		plan.Steps, plan.Wait = []converge.Step{r.step(node)}, converge.Status("the node has been deleted, but no read has confirmed that yet")
		err = r.checkEmpty(ctx, node)
	}
	return plan, err
}

// checkEmpty returns an error if deleting the node would take pods with it, unless the removal consents to that.
func (r *nodeDeletion) checkEmpty(ctx context.Context, node *corev1.Node) error {
	drained := r.removal.Drain != nil
	switch {
	case drained && !node.Spec.Unschedulable:
		return errUncordoned()
	case r.removal.Force:
		return nil
	}
	pods, err := r.podsOf(node.Name).read(ctx)
	if err != nil {
		return err
	}
	switch lost, err := r.lostWithNode(ctx, ptr.Value(r.removal.Drain), pods); {
	case len(lost) == 0:
		return err
	case drained:
		return errs.Refused("pods arrived in spite of the cordon (%s); move them, or set Force instead of Drain", errs.List(mostListed, lost))
	default:
		return errs.Refused("the node runs pods (%s); set Drain to move them first, or set Force", errs.List(mostListed, lost))
	}
}

// lostWithNode names the pods that are running and would end with their node, except those that the drain has given up on.
func (s *session) lostWithNode(ctx context.Context, drain DrainSpec, pods []*corev1.Pod) ([]string, error) {
	// With every consent, a drain would evict exactly the pods that the deletion would take with it.
	all := DrainSpec{IgnoreDaemonSets: true, DeleteEmptyDirData: true, Force: true, SkipWaitForDeleteTimeout: drain.SkipWaitForDeleteTimeout}
	t, err := s.triage(ctx, all, pods)
	return podNames(slices.DeleteFunc(slices.Concat(t.evict, t.terminating), finished)), err
}

func (r *nodeDeletion) step(node *corev1.Node) converge.Step {
	step := converge.Step{
		Name: "delete", Action: ensure.Removed, Changes: []ensure.Change{{Path: "node", Action: ensure.Removed, Before: node.Name}},
		Write: func(ctx context.Context) converge.Outcome {
			options := metav1.NewPreconditionDeleteOptions(string(node.UID))
			if len(node.Finalizers) > 0 { // without a version, the server would accept this deletion after another caller's
				options.Preconditions.ResourceVersion = &node.ResourceVersion
			}
			outcome := r.api.Write(ctx, http.MethodDelete, nodeTarget(node.Name), options, nil)
			if r.removal.Drain != nil { // a webhook that guards nodes may have been among the evicted pods
				return kube.RetryWhileUnavailable(outcome)
			}
			return outcome
		},
	}
	if r.removal.Force {
		step.Warnings = []string{"any pods of the node are deleted without regard to their disruption budgets"}
	}
	if r.target.hasKubelet && readyCondition(node).Status != corev1.ConditionUnknown {
		step.Warnings = append(step.Warnings, "the node's kubelet is still reporting, and registers again only when it is restarted")
	}
	return step
}
