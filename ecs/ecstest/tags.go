package ecstest

import (
	"maps"
	"slices"
	"strings"
)

// withTags returns existing with the request's tags added.
func withTags(existing map[string]string, in object) (map[string]string, *Fault) {
	const maxTags = 50
	tags := map[string]string{}
	maps.Copy(tags, existing)
	for _, tag := range in.children("tags") {
		if strings.HasPrefix(strings.ToLower(tag.text("key")), "aws:") {
			return nil, invalidParameter("Tag keys must not start with 'aws:'.")
		}
		tags[tag.text("key")] = tag.text("value")
	}
	if len(tags) > maxTags {
		return nil, invalidParameter("A resource can have at most %d tags.", maxTags)
	}
	return tags, nil
}

func (a *account) tagList(arn string) []any {
	list := []any{}
	for _, key := range slices.Backward(slices.Sorted(maps.Keys(a.tags[arn]))) {
		list = append(list, object{"key": key, "value": a.tags[arn][key]})
	}
	return list
}

func includesTags(in object) bool { return slices.Contains(in.texts("include"), "TAGS") }

func (a *account) taggable(in object) (string, *Fault) {
	arn := in.text("resourceArn")
	if a.tags[arn] == nil {
		return "", refusal("ResourceNotFoundException", "The resource %s does not exist.", arn)
	}
	return arn, nil
}

func (a *account) tagResource(in object) (object, *Fault) {
	arn, fault := a.taggable(in)
	if fault != nil {
		return nil, fault
	}
	tags, fault := withTags(a.tags[arn], in)
	if fault != nil {
		return nil, fault
	}
	a.tags[arn] = tags
	return object{}, nil
}

func (a *account) untagResource(in object) (object, *Fault) {
	arn, fault := a.taggable(in)
	for _, key := range in.texts("tagKeys") {
		delete(a.tags[arn], key)
	}
	return object{}, fault
}

func (a *account) listTagsForResource(in object) (object, *Fault) {
	arn, fault := a.taggable(in)
	return object{"tags": a.tagList(arn)}, fault
}
