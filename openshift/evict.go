package openshift

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/openshift/internal/kube"
)

// retryEvery is kubectl's pause between evictions of one pod.
const retryEvery = 5 * time.Second

// evictor evicts pods, and remembers what holds each pod back.
type evictor struct {
	api     *kube.Session
	planned []*corev1.Pod // the pods of the latest steps

	mu       sync.Mutex
	attempts map[types.UID]attempt
}

// attempt is the latest request to evict a pod.
type attempt struct {
	at      time.Time
	err     error  // nil if the pod was evicted
	reason  string // what holds the pod back, worded alike for all pods that the same thing holds
	unclear bool   // the server may have evicted the pod all the same
}

func (e *evictor) latest(pod *corev1.Pod) attempt {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.attempts[pod.UID]
}

// queue lines up the pods that the same thing holds back, such as one disruption budget, for one round. After
// the first refusal the other pods are skipped, so a budget costs one request a round and not one for each pod.
// The channel holds a single value, which a pod takes for its turn: whether an eviction has been refused.
type queue chan bool

func newQueue() queue {
	q := make(queue, 1)
	q <- false
	return q
}

// steps returns an eviction for each pod.
func (e *evictor) steps(pods []*corev1.Pod) []converge.Step {
	// An unclear outcome ends the round, so a pod whose last outcome was unclear goes last and cannot starve the others.
	failedAt := func(pod *corev1.Pod) (at time.Time) {
		if latest := e.latest(pod); latest.unclear {
			return latest.at
		}
		return at
	}
	e.planned = slices.SortedStableFunc(slices.Values(pods), func(a, b *corev1.Pod) int { return failedAt(a).Compare(failedAt(b)) })

	var steps []converge.Step
	queues := map[string]queue{}
	for _, pod := range e.planned {
		latest, q := e.latest(pod), newQueue()
		if latest.err != nil && !latest.unclear && time.Since(latest.at) < retryEvery {
			queues[latest.reason] = cmp.Or(queues[latest.reason], q)
			q = queues[latest.reason]
		}
		path := "pods[" + podName(pod) + "]"
		steps = append(steps, converge.Step{
			// The report lists concurrent steps in the order of their names, which is thus the order of their paths.
			Name: "evict " + path + " " + string(pod.UID), Action: ensure.Updated, Concurrent: true,
			Changes: []ensure.Change{{Path: path, Action: ensure.Removed}},
			// If a later eviction was refused, the unclear eviction had failed, and someone else has removed the pod.
			Confirm: func() bool {
				return e.latest(pod).unclear && !slices.ContainsFunc(e.planned, func(p *corev1.Pod) bool { return p.UID == pod.UID })
			},
			Write: func(ctx context.Context) converge.Outcome {
				outcome := converge.Outcome{Skipped: true}
				if refused := <-q; !refused {
					outcome = e.evict(ctx, pod)
				}
				q <- !outcome.Succeeded()
				return outcome
			},
		})
	}
	return steps
}

// evict sends one eviction request. It sets no grace period, so the pod's own grace period applies.
// Only a denial of the caller can end the drain.
func (e *evictor) evict(ctx context.Context, pod *corev1.Pod) converge.Outcome {
	target := kube.Target{Namespace: pod.Namespace, Resource: "pods", Name: pod.Name, Subresource: "eviction"}
	outcome := e.api.Write(ctx, http.MethodPost, target, policyv1.Eviction{
		TypeMeta:   metav1.TypeMeta{APIVersion: "policy/v1", Kind: "Eviction"},
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		// A StatefulSet may by now have a pod of this name on another node.
		DeleteOptions: metav1.NewPreconditionDeleteOptions(string(pod.UID)),
	}, nil)

	err := outcome.Err
	unclear := outcome.Unclear && !hasTwoBudgets(err)
	// A pod can outlive its namespace, and the server then responds that the namespace is missing.
	denied := kube.Denied(outcome) && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) &&
		!kube.Absent(err, kube.Target{Resource: "namespaces", Name: pod.Namespace})
	if ctx.Err() == nil || err == nil { // a request that was cut short says less than the previous request
		e.mu.Lock()
		e.attempts[pod.UID] = attempt{at: time.Now(), err: err, reason: holdingReason(err, target), unclear: unclear}
		e.mu.Unlock()
	}
	switch {
	case err == nil:
		return outcome
	case unclear, denied:
		outcome.Err = fmt.Errorf("evicting %s: %w", podName(pod), err)
		return kube.RetryWhileUnavailable(outcome)
	default:
		return converge.Outcome{Skipped: true}
	}
}

var budgetInMessage = regexp.MustCompile(`disruption budget (\S+)`)

// holdingReason describes the outcome of an eviction for the list of pods that are left.
func holdingReason(err error, target kube.Target) string {
	switch cause, budgeted := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); {
	case err == nil:
		return "terminating"
	case budgeted:
		if name := budgetInMessage.FindStringSubmatch(cause.Message); name != nil {
			return "held by the disruption budget " + target.Namespace + "/" + name[1]
		}
		return "held by a disruption budget"
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return "going with their namespace"
	case kube.Absent(err, target), kube.Status(err).Reason == metav1.StatusReasonConflict:
		return "gone or changed as they were evicted"
	case kube.Status(err).Code == 0:
		return "whose eviction got no clear response"
	default:
		return "held by the server (" + kube.Status(err).Message + ")"
	}
}

func hasTwoBudgets(err error) bool {
	return strings.Contains(kube.Status(err).Message, "more than one PodDisruptionBudget")
}

// deadlock returns an error once the server will never evict any of the pods that are left.
func (e *evictor) deadlock(pods []*corev1.Pod) error {
	if len(pods) == 0 || slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return !hasTwoBudgets(e.latest(pod).err) }) {
		return nil
	}
	var names []string
	for _, pod := range pods {
		names = append(names, podName(pod))
	}
	return errs.Refused("%s can never be evicted until only one disruption budget selects each pod: %w",
		strings.Join(names, ", "), &apierrors.StatusError{ErrStatus: kube.Status(e.latest(pods[0]).err)})
}

// describe says what each of the pods is waiting for.
func (e *evictor) describe(pods []*corev1.Pod) string {
	groups := map[string][]string{}
	for _, pod := range pods {
		reason := cmp.Or(e.latest(pod).reason, "yet to be evicted")
		if pod.DeletionTimestamp != nil {
			reason = "terminating"
		}
		groups[reason] = append(groups[reason], podName(pod))
	}
	var texts []string
	for _, reason := range sortedKeys(groups) {
		texts = append(texts, fmt.Sprintf("%d %s: %s", len(groups[reason]), reason, strings.Join(groups[reason], ", ")))
	}
	return strings.Join(texts, "; ")
}
