package ecs

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ensure/ensure/ecs/internal/ecsapi"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
)

// A task is forgotten an hour after it stops, so its success is recorded in a tag of its task definition.
// The tag's key is a prefix and a digest, and its value is "REVISION TIME", as in "42 2026-01-31T09:00:00Z".
// Every later release must read this format, and must derive the same digests.
const (
	oncePrefix   = "ensure:once:"   // holds for the family, so new revisions inherit the tag
	beforePrefix = "ensure:before:" // holds only for the revision in its value

	maxOnceRecords = 20 // of a revision's 50 tags; without a limit, inherited records would pile up
)

// digest identifies a list of texts in 32 characters that a tag, a token and StartedBy all allow.
func digest(texts ...string) string {
	hash := sha256.New()
	for _, text := range texts {
		_, _ = fmt.Fprintf(hash, "%d:%s", len(text), text)
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

// recordKey is the key of the tag that records a run. Empty means that the run is not recorded.
type recordKey string

func onceKey(cluster, once string) recordKey {
	if once == "" {
		return ""
	}
	return recordKey(oncePrefix + digest(ecsapi.ClusterName(cluster), once))
}

func (k recordKey) holdsForFamily() bool { return strings.HasPrefix(string(k), oncePrefix) }

func isRecord(key string) bool {
	return strings.HasPrefix(key, oncePrefix) || strings.HasPrefix(key, beforePrefix)
}

func withoutRecords(tags map[string]string) map[string]string {
	maps.DeleteFunc(tags, func(key, _ string) bool { return isRecord(key) })
	return tags
}

// isOn reports whether a revision, which may be nil, has the record.
func (k recordKey) isOn(r *revision) bool {
	value, ok := settableTags(ptr.Value(r).Tags)[string(k)]
	// Other tools copy all tags to a new revision.
	return ok && (k.holdsForFamily() || strings.HasPrefix(value, strconv.Itoa(r.Number())+" "))
}

// recordsToDrop returns the oldest records of Once that must go so that the tags have room for the added keys.
func recordsToDrop(tags map[string]string, added ...string) []string {
	total, records := len(tags), 0
	for _, key := range added {
		if _, exists := tags[key]; !exists {
			total++
		}
		if recordKey(key).holdsForFamily() {
			records++
		}
	}
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(tags)), func(key string) bool { return !recordKey(key).holdsForFamily() || slices.Contains(added, key) })
	timeOf := func(key string) string { return tags[key][strings.IndexByte(tags[key], ' ')+1:] }
	slices.SortStableFunc(others, func(a, b string) int { return cmp.Compare(timeOf(a), timeOf(b)) })
	return others[:min(max(total-maxTags, len(others)+records-maxOnceRecords, 0), len(others))]
}

// inheritedTags returns the tags that a new revision takes from the newest revision.
func (t *taskDefinitionCall) inheritedTags() map[string]string {
	tags := settableTags(ptr.Value(t.newest).Tags)
	maps.DeleteFunc(tags, func(key, _ string) bool { return strings.HasPrefix(key, beforePrefix) || t.isCopy && !isRecord(key) })
	for _, key := range recordsToDrop(tags, slices.Collect(maps.Keys(t.spec.Tags))...) {
		delete(tags, key)
	}
	return tags
}

// recordHolders returns the revisions that have the record or should get it: the task's own, and for
// a record of the family also the newest, from which later revisions inherit.
func (t *taskCall) recordHolders(ctx context.Context) ([]*revision, error) {
	own := t.source.revision
	if !t.key.holdsForFamily() || t.key.isOn(own) {
		return []*revision{own}, nil
	}
	newest, err := t.client.NewestActive(ctx, ptr.Value(own.Family))
	if newest.Number() <= own.Number() {
		return []*revision{own}, err
	}
	return []*revision{own, newest}, nil
}

// planRecord returns the steps that record the run on each holder that lacks the record.
func (t *taskCall) planRecord(holders []*revision) (plan converge.Plan, _ error) {
	if t.key == "" {
		return plan, nil
	}
	key, value := string(t.key), fmt.Sprintf("%d %s", t.source.revision.Number(), time.Now().UTC().Format(time.RFC3339))
	var futures []revision
	// The task's own revision comes last, since a later call that finds the record there looks no further.
	for i, holder := range slices.Backward(holders) {
		if t.key.isOn(holder) || !holder.Active() {
			continue
		}
		tags, err := mergeTags(holder.Tags, map[string]string{key: value}, recordsToDrop(settableTags(holder.Tags), key))
		if err != nil {
			return plan, errs.Refused("the run cannot be recorded, since task definition %s has all %d tags that ECS allows; remove one", ecsapi.ShortName(holder.ARN()), maxTags)
		}
		if len(tags.remove) > 0 {
			plan.Warnings = []string{"the family's oldest record of a run with Once makes room, so a task with its key would run again"}
		}
		owner := []string{"taskDefinition", "newestRevision"}[i]
		for _, step := range tags.steps(t.client, holder.TaskDefinitionArn) {
			for j, change := range step.Changes { // a dry run cannot know the time in the value
				step.Changes[j].Path, step.Changes[j].Before, step.Changes[j].After = owner+"."+change.Path, "", ""
			}
			step.Name += " of " + ecsapi.ShortName(holder.ARN())
			plan.Steps = append(plan.Steps, step)
		}
		future := *holder
		future.Tags = tagList(tags.merged)
		futures = append(futures, future)
	}
	if !slices.ContainsFunc(holders, (*revision).Active) {
		plan.Warnings = []string{"the run is not recorded, since its task definition has been deregistered"}
	}
	plan.Predict = func(ctx context.Context) {
		for _, future := range futures {
			t.client.PlanRevision(ctx, &future)
		}
	}
	return plan, nil
}
