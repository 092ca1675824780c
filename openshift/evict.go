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
	"github.com/ensure/ensure/internal/old/converge"
	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/openshift/internal/kube"
)

// retryEvery is kubectl's pause between evictions of one pod.
const retryEvery = 5 * time.Second

const podsPath = "pods["

// evictor evicts pods, and remembers what holds each one back.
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
	reason  string // what holds the pod back, in words that the pods it holds share
	unclear bool   // the server may have evicted the pod all the same
}

func (e *evictor) latest(pod *corev1.Pod) attempt {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.attempts[pod.UID]
}

// queue lines up the pods that one thing holds back, for one round. Once it has refused one, the
// rest need not ask, so a budget costs a request a round instead of one for each pod.
// It holds one value, which says whether that has happened, and which a pod takes for its turn.
type queue chan bool

func newQueue() queue {
	q := make(queue, 1)
	q <- false
	return q
}

// steps returns the evictions. Unless they are due, they are only for the plan to show.
func (e *evictor) steps(pods []*corev1.Pod, due bool) []converge.Step {
	// An unclear outcome ends the round, so a pod that had one goes last and cannot starve the others.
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
		steps = append(steps, converge.Step{
			Name: "evict " + podName(pod) + " " + string(pod.UID), Action: ensure.Updated, Concurrent: true,
			Changes: []ensure.Change{{Path: podsPath + podName(pod) + "]", Action: ensure.Removed}},
			// If a later eviction was refused, the unclear one had failed, and someone else has removed the pod.
			Confirm: func() bool {
				return e.latest(pod).unclear && !slices.ContainsFunc(e.planned, func(p *corev1.Pod) bool { return p.UID == pod.UID })
			},
			Write: func(ctx context.Context) error {
				err := converge.ErrPostponed
				if refused := <-q; due && !refused {
					err = e.evict(ctx, pod)
				}
				q <- err != nil
				return err
			},
		})
	}
	return steps
}

// evict asks once. It sets no grace period, so the pod's own applies. Only a denial of the caller ends the drain.
func (e *evictor) evict(ctx context.Context, pod *corev1.Pod) error {
	target := kube.Target{Namespace: pod.Namespace, Resource: "pods", Name: pod.Name, Subresource: "eviction"}
	err := e.api.Write(ctx, http.MethodPost, target, policyv1.Eviction{
		TypeMeta:   metav1.TypeMeta{APIVersion: "policy/v1", Kind: "Eviction"},
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		// A StatefulSet may by now have a pod of this name on another node.
		DeleteOptions: metav1.NewPreconditionDeleteOptions(string(pod.UID)),
	}, nil)

	unclear := converge.IsUnclear(err) && !hasTwoBudgets(err)
	// A pod can outlive its namespace, and the server then answers that the namespace is missing.
	denied := kube.Denied(err) && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) &&
		!kube.Absent(err, kube.Target{Resource: "namespaces", Name: pod.Namespace})
	if ctx.Err() == nil || err == nil { // a request that was cut short says less than the one before it
		e.mu.Lock()
		e.attempts[pod.UID] = attempt{at: time.Now(), err: err, reason: holdingReason(err, target), unclear: unclear}
		e.mu.Unlock()
	}
	switch {
	case err == nil:
		return nil
	case unclear, denied:
		return kube.Outlast(fmt.Errorf("evicting %s: %w", podName(pod), err))
	default:
		return converge.ErrPostponed
	}
}

var budgetInMessage = regexp.MustCompile(`disruption budget (\S+)`)

// holdingReason words the outcome of an eviction for the list of pods that are left.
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
		return "whose eviction got no clear reply"
	default:
		return "held by the server (" + kube.Status(err).Message + ")"
	}
}

func hasTwoBudgets(err error) bool {
	return strings.Contains(kube.Status(err).Message, "more than one PodDisruptionBudget")
}

// deadlock returns an error once the only pods left to evict are ones that the server will never evict.
func (e *evictor) deadlock(pods []*corev1.Pod) error {
	if len(pods) == 0 || slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return !hasTwoBudgets(e.latest(pod).err) }) {
		return nil
	}
	var names []string
	for _, pod := range pods {
		names = append(names, podName(pod))
	}
	return fault.New(ensure.ErrRefused, "%s can never be evicted until only one disruption budget selects each pod: %w",
		strings.Join(names, ", "), &apierrors.StatusError{ErrStatus: kube.Status(e.latest(pods[0]).err)})
}

// standing says what each of the pods is waiting for.
func (e *evictor) standing(pods []*corev1.Pod) string {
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
