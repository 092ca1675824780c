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
	"github.com/ensure/ensure/ecs/internal/awsapi"
	"github.com/ensure/ensure/ecs/internal/ecsapi"
	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
)

const (
	maxTags        = 50
	maxTagKeyLen   = 128
	maxTagValueLen = 256
)

// reservedTag reports whether AWS owns the key. Such tags cannot be set or removed.
func reservedTag(key string) bool { return strings.HasPrefix(strings.ToLower(key), "aws:") }

func validateTags(problems *errs.Problems, set map[string]string, remove []string) {
	if len(set) > maxTags {
		problems.Add("tags", "%d are given, and ECS allows %d", len(set), maxTags)
	}
	for _, key := range slices.Concat(slices.Sorted(maps.Keys(set)), remove) {
		switch {
		case key == "" || utf8.RuneCountInString(key) > maxTagKeyLen:
			problems.Add("tags["+key+"]", "a key has 1 to %d characters", maxTagKeyLen)
		case utf8.RuneCountInString(set[key]) > maxTagValueLen:
			problems.Add("tags["+key+"]", "a value has at most %d characters", maxTagValueLen)
		case reservedTag(key):
			problems.Add("tags["+key+"]", "the aws: prefix is reserved for AWS")
		}
	}
	for _, key := range remove {
		if _, ok := set[key]; ok {
			problems.Add("tags["+key+"]", "is in both Tags and RemoveTags")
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

// tagUpdate is the outcome of merging a spec's tags with the live tags.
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
		return update, errs.Refused("tags: together with the existing tags there would be %d, and ECS allows %d; name some in RemoveTags",
			len(update.merged), maxTags)
	}
	return update, nil
}

// steps returns the writes that retag a resource in place. Removal goes first, to make room.
func (u tagUpdate) steps(client *ecsapi.Client, arn *string) []converge.Step {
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

func tagStep[In, Out any](name string, changes []ensure.Change, op awsapi.Operation[In, Out, awsecs.Options], input *In) converge.Step {
	return converge.Step{
		Name: name, Action: ensure.Updated, Changes: changes,
		Write: func(ctx context.Context) converge.Outcome {
			_, outcome := ecsapi.Write(ctx, op, input)
			return outcome
		},
	}
}
