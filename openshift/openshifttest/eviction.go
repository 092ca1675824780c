package openshifttest

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// DenyEviction makes an admission webhook deny each eviction of the named pod, with an HTTP status such
// as 400, 403 or 500. Operators deny evictions of pods that they move themselves. A status of zero ends the denial.
func (s *Server) DenyEviction(namespace, pod string, status int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.store.guarded[key{resource: "pods", namespace: cmp.Or(namespace, metav1.NamespaceDefault), name: pod}] = status
}

func (s *store) evict(r request, pod *corev1.Pod) (any, *apierrors.StatusError) {
	eviction := policyv1.Eviction{DeleteOptions: new(metav1.DeleteOptions)}
	if failure := decode(r.body, &eviction); failure != nil {
		return nil, failure
	}
	if status := s.guarded[r.key]; status != 0 {
		return nil, refusal(status, `admission webhook "evictions.example.com" denied the request: its operator will move the pod`)
	}
	if pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil {
		if failure := s.checkBudgets(pod); failure != nil {
			return nil, failure
		}
	}
	return s.remove(r.key, pod, *cmp.Or(eviction.DeleteOptions, new(metav1.DeleteOptions)))
}

func (s *store) checkBudgets(pod *corev1.Pod) *apierrors.StatusError {
	budgets := slices.DeleteFunc(s.all("poddisruptionbudgets", pod.Namespace), func(o object) bool {
		return !selects(o.(*policyv1.PodDisruptionBudget), pod)
	})
	switch len(budgets) {
	case 0:
		return nil
	case 1:
		return s.checkBudget(budgets[0].(*policyv1.PodDisruptionBudget), pod)
	default:
		return refusal(http.StatusInternalServerError,
			"This pod has more than one PodDisruptionBudget, which the eviction subresource does not support.")
	}
}

func (s *store) checkBudget(budget *policyv1.PodDisruptionBudget, evicted *corev1.Pod) *apierrors.StatusError {
	total, healthy := 0, 0
	for _, o := range s.all("pods", budget.Namespace) {
		if pod := o.(*corev1.Pod); selects(budget, pod) {
			if total++; isHealthy(pod) {
				healthy++
			}
		}
	}
	desired, _ := intstr.GetScaledValueFromIntOrPercent(budget.Spec.MinAvailable, total, true) // zero if it is not set
	if unavailable, err := intstr.GetScaledValueFromIntOrPercent(budget.Spec.MaxUnavailable, total, true); err == nil {
		desired = total - unavailable
	}
	if healthy > desired || healthy == desired && !isHealthy(evicted) {
		return nil
	}
	failure := apierrors.NewTooManyRequests("Cannot evict pod as it would violate the pod's disruption budget.", 0)
	failure.ErrStatus.Details.Causes = []metav1.StatusCause{{
		Type:    policyv1.DisruptionBudgetCause,
		Message: fmt.Sprintf("The disruption budget %s needs %d healthy pods and has %d currently", budget.Name, desired, healthy),
	}}
	return failure
}

func selects(budget *policyv1.PodDisruptionBudget, pod *corev1.Pod) bool {
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	return err == nil && selector.Matches(labels.Set(pod.Labels))
}

func isHealthy(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// startTermination makes a pod's deletion timestamp the end of its grace period. A further deletion can only shorten the period.
func startTermination(pod *corev1.Pod, options metav1.DeleteOptions) {
	seconds := *cmp.Or(options.GracePeriodSeconds, pod.DeletionGracePeriodSeconds, pod.Spec.TerminationGracePeriodSeconds,
		new(int64(corev1.DefaultTerminationGracePeriodSeconds)))
	if pod.Spec.NodeName == "" || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		seconds = 0
	}
	added := seconds
	if earlier := pod.DeletionGracePeriodSeconds; earlier != nil {
		seconds = min(seconds, *earlier)
		added = seconds - *earlier
	}
	pod.DeletionGracePeriodSeconds = &seconds
	pod.DeletionTimestamp = new(metav1.NewTime(pod.DeletionTimestamp.Add(time.Duration(added) * time.Second)))
}

// finishTerminations simulates the kubelets of the nodes that are Ready. It runs once for each request, and
// at each tick of a watch of pods.
func (s *store) finishTerminations() {
	const requests = 2
	for k := range s.terminating {
		pod, _ := s.objects[k].(*corev1.Pod)
		if s.terminating[k]++; pod != nil && s.terminating[k] >= requests && s.ready(pod.Spec.NodeName) {
			_, _ = s.remove(k, pod, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))})
		}
	}
}

func (s *store) ready(name string) bool {
	node, ok := s.objects[key{resource: "nodes", name: name}].(*corev1.Node)
	return ok && slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}
