package swarm

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/internal/rolling"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// extraKey is the label of a service whose count a drain has raised. Every later release must read what this release stores.
const extraKey = rolling.RecordKey + ".replicas"

// extra is the value of extraKey. It is written in the same update as the count, so a crash cannot part the two.
type extra struct {
	// Node is the ID of the node whose drain restores the count.
	Node string `json:"node"`
	From int    `json:"from"`
	To   int    `json:"to"`
}

// extraOf returns a service's label, or the zero value. inForce is false if another writer has changed the count since.
func extraOf(stored engine.ServiceSpec) (e extra, inForce bool) {
	if json.Unmarshal([]byte(stored.Labels[extraKey]), &e) != nil || e.From < 1 || e.To <= e.From {
		return extra{}, false
	}
	return e, replicasOf(stored) == e.To
}

// replicasOf returns 0 unless the service is replicated.
func replicasOf(stored engine.ServiceSpec) int {
	return signed(ptr.Value(ptr.Value(stored.Mode.Replicated).Replicas))
}

// ownCount returns the count of replicas without the extra replica of any drain.
func ownCount(stored engine.ServiceSpec) int {
	if e, inForce := extraOf(stored); inForce {
		return e.From
	}
	return replicasOf(stored)
}

// takesOverCount reports whether a spec's Replicas must remove extraKey, so that no drain undoes the count afterwards.
func takesOverCount(stored engine.ServiceSpec, replicas *int) bool {
	e, inForce := extraOf(stored)
	return replicas != nil && (inForce || isSet(e) && *replicas == e.To)
}

// withExtra returns the spec with one more replica. It takes over the extra replica of another node's unfinished drain.
func withExtra(stored engine.ServiceSpec, nodeID string) engine.ServiceSpec {
	e := extra{Node: nodeID, From: ownCount(stored), To: replicasOf(stored) + 1}
	text, _ := json.Marshal(e) // strings and numbers always encode
	stored.Labels = diff.Overlay(stored.Labels, map[string]string{extraKey: string(text)})
	return withReplicas(stored, e.To)
}

// withoutExtra returns the spec without the label. It keeps a count that another writer has set.
func withoutExtra(stored engine.ServiceSpec) engine.ServiceSpec {
	stored = withReplicas(stored, ownCount(stored))
	stored.Labels, _ = diff.Labels("", stored.Labels, nil, []string{extraKey})
	return stored
}

func withReplicas(stored engine.ServiceSpec, count int) engine.ServiceSpec {
	if stored.Mode.Replicated != nil {
		stored.Mode.Replicated = &engine.ReplicatedService{Replicas: new(unsigned(count))}
	}
	return stored
}

// scaleStep returns the write that takes a service's count and label from one spec to the next.
func scaleStep(c *Client, verb string, live dockerapi.Service, from, to engine.ServiceSpec) converge.Step {
	path := "services[" + live.Spec.Name + "]."
	texts := func(spec engine.ServiceSpec) map[string]string {
		return withoutEmpty(map[string]string{path + "replicas": strconv.Itoa(replicasOf(spec)), path + "labels[" + extraKey + "]": spec.Labels[extraKey]})
	}
	changes := diff.Texts(texts(from), texts(to))
	slices.Reverse(changes) // the count comes first
	return converge.Step{
		Name: "ServiceUpdate to " + verb + " " + live.Spec.Name, Action: ensure.Updated, Changes: changes, Versioned: true,
		Write: func(ctx context.Context) converge.Outcome {
			return c.api.UpdateService(ctx, live, serviceWrite(from, to, RegistryAuth{}))
		},
	}
}
