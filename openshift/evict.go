package openshift

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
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
	spec    DrainSpec
	planned []*corev1.Pod // the pods of the latest steps

	mu       sync.Mutex
	attempts map[types.UID]attempt
}

// attempt is the latest request to evict a pod.
type attempt struct {
	at      time.Time
	version string // of the pod
	err     error  // nil if the pod was evicted
	reason  string // what holds the pod back, worded alike for all pods that the same thing holds
	unclear bool   // the server may have evicted the pod all the same
}

func (e *evictor) latest(pod *corev1.Pod) attempt {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.attempts[pod.UID]
}

// needsProof reports whether only a list can say that a pod is still to be evicted: no eviction of the pod has
// been sent yet, or the watch has long failed to show the eviction that was accepted.
func (e *evictor) needsProof(pod *corev1.Pod) bool {
	latest := e.latest(pod)
	return latest.err == nil && time.Since(latest.at) > retryEvery
}

// queueName returns the name of the queue for a pod's next eviction, or "" if the pod gets a request of its own.
// A budget treats its Ready pods alike, so they share a queue for as long as they do not change.
func (a attempt) queueName(pod *corev1.Pod) string {
	switch budgeted := apierrors.HasStatusCause(a.err, policyv1.DisruptionBudgetCause); {
	case a.err == nil, a.unclear:
		return ""
	case budgeted && a.version == pod.ResourceVersion:
		return a.reason + " " + strconv.FormatBool(isReady(pod))
	case time.Since(a.at) < retryEvery:
		return a.reason
	default:
		return ""
	}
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
	// The pod that was tried longest ago goes first. So the pods of a queue take turns, and a pod whose unclear
	// outcomes end each round cannot starve the others.
	e.planned = slices.SortedStableFunc(slices.Values(pods), func(a, b *corev1.Pod) int { return e.latest(a).at.Compare(e.latest(b).at) })

	var steps []converge.Step
	queues, warnings := map[string]queue{}, e.warnings()
	for _, pod := range e.planned {
		q := newQueue()
		if name := e.latest(pod).queueName(pod); name != "" {
			queues[name] = cmp.Or(queues[name], q)
			q = queues[name]
		}
		path := "pods[" + podName(pod) + "]"
		steps = append(steps, converge.Step{
			// The report lists concurrent steps in the order of their names, which is thus the order of their paths.
			Name: "evict " + path + " " + string(pod.UID), Action: ensure.Updated, Concurrent: true,
			Changes: []ensure.Change{{Path: path, Action: ensure.Removed}}, Warnings: warnings,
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

// warnings says which of the pods' protections the spec gives up.
func (e *evictor) warnings() (warnings []string) {
	if e.spec.DisableEviction {
		warnings = append(warnings, "the pods are deleted without regard to their disruption budgets")
	}
	if grace := e.spec.GracePeriod; grace != nil && *grace == 0 {
		warnings = append(warnings, "with a GracePeriod of zero, a pod may still be running after it is gone from the API")
	}
	return warnings
}

// send evicts or deletes a pod.
func (e *evictor) send(ctx context.Context, pod *corev1.Pod) (kube.Target, converge.Outcome) {
	// A StatefulSet may by now have a pod of this name on another node.
	options := metav1.NewPreconditionDeleteOptions(string(pod.UID))
	options.GracePeriodSeconds = e.spec.graceSeconds()
	target := kube.Target{Namespace: pod.Namespace, Resource: "pods", Name: pod.Name}
	if e.spec.DisableEviction {
		return target, e.api.Write(ctx, http.MethodDelete, target, options, nil)
	}
	target.Subresource = "eviction"
	return target, e.api.Write(ctx, http.MethodPost, target, policyv1.Eviction{
		TypeMeta:      metav1.TypeMeta{APIVersion: "policy/v1", Kind: "Eviction"},
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: options,
	}, nil)
}

// evict sends one request, and notes what holds the pod back. Only a denial of the caller can end the drain.
func (e *evictor) evict(ctx context.Context, pod *corev1.Pod) converge.Outcome {
	target, outcome := e.send(ctx, pod)
	err := outcome.Err
	unclear := outcome.Unclear && !hasTwoBudgets(err)
	// A pod can outlive its namespace, and the server then responds that the namespace is missing.
	denied := kube.Denied(outcome) && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) &&
		!kube.Absent(err, kube.Target{Resource: "namespaces", Name: pod.Namespace})
	if ctx.Err() == nil || err == nil { // a request that was cut short says less than the previous request
		e.mu.Lock()
		e.attempts[pod.UID] = attempt{at: time.Now(), version: pod.ResourceVersion, err: err, reason: holdingReason(err, target), unclear: unclear}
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
	return errs.Refused("%s can never be evicted until only one disruption budget selects each pod: %w",
		errs.List(mostListed, podNames(pods)), &apierrors.StatusError{ErrStatus: kube.Status(e.latest(pods[0]).err)})
}

// describe counts the pods by what they are waiting for, and names the first few.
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
	others := len(pods)
	for _, reason := range sortedKeys(groups)[:min(len(groups), mostListed)] {
		texts = append(texts, fmt.Sprintf("%d %s: %s", len(groups[reason]), reason, errs.List(mostListed, groups[reason])))
		others -= len(groups[reason])
	}
	if others > 0 {
		texts = append(texts, fmt.Sprintf("and %d more", others))
	}
	return strings.Join(texts, "; ")
}
