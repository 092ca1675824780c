package ecs

import (
	"context"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/old/converge"
	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/internal/ptr"
)

const (
	maxTags        = 50
	maxTagKeyLen   = 128
	maxTagValueLen = 256
)

// reservedTag reports whether AWS owns the key. Such tags cannot be set or removed.
func reservedTag(key string) bool { return strings.HasPrefix(strings.ToLower(key), "aws:") }

func validateTags(faults *fault.List, set map[string]string, remove []string) {
	if len(set) > maxTags {
		faults.Addf("tags: %d are given, and ECS allows %d", len(set), maxTags)
	}
	for _, key := range slices.Concat(slices.Sorted(maps.Keys(set)), remove) {
		switch {
		case key == "" || utf8.RuneCountInString(key) > maxTagKeyLen:
			faults.Addf("tags[%s]: a key has 1 to %d characters", key, maxTagKeyLen)
		case utf8.RuneCountInString(set[key]) > maxTagValueLen:
			faults.Addf("tags[%s]: a value has at most %d characters", key, maxTagValueLen)
		case reservedTag(key):
			faults.Addf("tags[%s]: the aws: prefix is reserved for AWS", key)
		}
	}
	for _, key := range remove {
		if _, ok := set[key]; ok {
			faults.Addf("tags[%s] is in both Tags and RemoveTags", key)
		}
	}
}

func tagList(tags map[string]string) []types.Tag {
	var list []types.Tag
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		list = append(list, types.Tag{Key: new(key), Value: new(tags[key])})
	}
	return list
}

// tagUpdate is the outcome of merging a spec's tags with the live ones.
type tagUpdate struct {
	merged  map[string]string // without reserved tags
	changes []ensure.Change

	live, set map[string]string
	remove    []string
}

// settableTags leaves out the reserved tags.
func settableTags(live []types.Tag) map[string]string {
	tags := map[string]string{}
	for _, tag := range live {
		if key := ptr.Value(tag.Key); !reservedTag(key) {
			tags[key] = ptr.Value(tag.Value)
		}
	}
	return tags
}

func mergeTags(live []types.Tag, set map[string]string, remove []string) (tagUpdate, error) {
	update := tagUpdate{live: settableTags(live), set: set, remove: remove}
	update.merged, update.changes = diff.Labels("tags", update.live, set, remove)
	if len(update.merged) > maxTags {
		return update, fault.New(ensure.ErrRefused,
			"with the tags already there it would have %d, and ECS allows %d; name some in RemoveTags",
			len(update.merged), maxTags)
	}
	return update, nil
}

// steps returns the writes that retag a resource in place. Removal goes first, to make room.
func (u tagUpdate) steps(client *awsecs.Client, arn *string) []converge.Step {
	var steps []converge.Step
	if _, changes := diff.Labels("tags", u.live, nil, u.remove); len(changes) > 0 {
		input := &awsecs.UntagResourceInput{ResourceArn: arn}
		for _, key := range slices.Sorted(maps.Keys(u.live)) {
			if _, kept := u.merged[key]; !kept {
				input.TagKeys = append(input.TagKeys, key)
			}
		}
		steps = append(steps, tagStep("UntagResource", changes, client.UntagResource, input))
	}
	if _, changes := diff.Labels("tags", u.live, u.set, nil); len(changes) > 0 {
		differing := maps.Clone(u.set)
		maps.DeleteFunc(differing, func(key, value string) bool {
			was, ok := u.live[key]
			return ok && was == value
		})
		input := &awsecs.TagResourceInput{ResourceArn: arn, Tags: tagList(differing)}
		steps = append(steps, tagStep("TagResource", changes, client.TagResource, input))
	}
	return steps
}

func tagStep[In, Out any](name string, changes []ensure.Change, op operation[In, Out], input *In) converge.Step {
	return converge.Step{
		Name: name, Action: ensure.Updated, Changes: changes,
		Write: func(ctx context.Context) error {
			_, err := write(ctx, op, input)
			return err
		},
	}
}
