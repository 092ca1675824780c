package ecstest

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
)

type family struct {
	revisions  []object // revision n is at n-1; numbers are never reused
	staleReads int      // descriptions still to miss the last revision
}

// findRevision resolves "family", "family:revision" or an ARN, and returns nil if it cannot.
// A read, unlike a write, can be stale.
func (a *account) findRevision(ref string, read bool) object {
	name, number, numbered := strings.Cut(lastSegment(ref), ":")
	f := a.families[name]
	if f == nil || strings.HasPrefix(ref, "arn:") && !strings.HasPrefix(ref, arnPrefix) {
		return nil
	}
	revisions := f.revisions
	if read && f.staleReads > 0 {
		f.staleReads--
		revisions = revisions[:len(revisions)-1]
	}
	if numbered {
		if n, err := strconv.Atoi(number); err == nil && n >= 1 && n <= len(revisions) {
			return revisions[n-1]
		}
		return nil
	}
	for _, revision := range slices.Backward(revisions) {
		if revision.text("status") == active {
			return revision
		}
	}
	return nil
}

func (a *account) registerTaskDefinition(in object) (object, *Fault) {
	tags, fault := withTags(nil, in)
	definition := in.without("tags")
	fillTaskDefinition(definition)
	if fault := cmp.Or(fault, checkTaskDefinition(definition), a.ifStrict(checkDefinitionStrictly(definition))); fault != nil {
		return nil, fault
	}

	name := definition.text("family")
	f := cmp.Or(a.families[name], &family{})
	number := len(f.revisions) + 1
	arn := arnPrefix + "task-definition/" + name + ":" + strconv.Itoa(number)
	maps.Copy(definition, object{
		"taskDefinitionArn": arn, "revision": number, "status": active,
		"registeredAt": a.now(), "registeredBy": "arn:aws:iam::" + accountID + ":root",
	})
	f.revisions, f.staleReads = append(f.revisions, definition), a.lag
	a.families[name], a.tags[arn] = f, tags
	return object{"taskDefinition": definition, "tags": a.tagList(arn)}, nil
}

func (a *account) describeTaskDefinition(in object) (object, *Fault) {
	definition := a.findRevision(in.text("taskDefinition"), true)
	if definition == nil {
		return nil, clientError("Unable to describe task definition.")
	}
	output := object{"taskDefinition": definition, "tags": []any{}}
	if includesTags(in) {
		output["tags"] = a.tagList(definition.text("taskDefinitionArn"))
	}
	return output, nil
}

// numberedRevision resolves a reference that has to include the revision.
func (a *account) numberedRevision(ref string) (object, *Fault) {
	if !strings.Contains(lastSegment(ref), ":") {
		return nil, invalidParameter("Revision is missing")
	}
	if definition := a.findRevision(ref, false); definition != nil {
		return definition, nil
	}
	return nil, clientError("The specified task definition does not exist.")
}

func (a *account) deregisterTaskDefinition(in object) (object, *Fault) {
	definition, fault := a.numberedRevision(in.text("taskDefinition"))
	switch definition.text("status") {
	case active:
		definition["status"], definition["deregisteredAt"] = inactive, a.now()
	case deleteInProgress:
		fault = a.ifStrict(clientError("The task definition is in the process of being deleted."))
	}
	return object{"taskDefinition": definition}, fault
}

func (a *account) deleteTaskDefinitions(in object) (object, *Fault) {
	const maxPerCall = 10
	refs := in.texts("taskDefinitions")
	if len(refs) > maxPerCall {
		return nil, invalidParameter("At most %d task definitions can be deleted in one call.", maxPerCall)
	}
	deleted, failures := []object{}, []object{}
	for _, ref := range refs {
		switch definition, fault := a.numberedRevision(ref); {
		case fault != nil:
			failures = append(failures, object{"arn": ref, "reason": fault.Message})
		case definition.text("status") == active:
			failures = append(failures, object{"arn": ref, "reason": "The specified task definition is still in ACTIVE status."})
		default:
			definition["status"], definition["deleteRequestedAt"] = deleteInProgress, a.now()
			deleted = append(deleted, definition)
		}
	}
	return object{"taskDefinitions": deleted, "failures": failures}, nil
}

func (a *account) listTaskDefinitions(in object) (object, *Fault) {
	var arns []string
	for _, name := range slices.Sorted(maps.Keys(a.families)) {
		if name != cmp.Or(in.text("familyPrefix"), name) { // an exact name, as on ECS
			continue
		}
		for _, revision := range a.families[name].revisions {
			if revision.text("status") == cmp.Or(in.text("status"), active) {
				arns = append(arns, revision.text("taskDefinitionArn"))
			}
		}
	}
	if in.text("sort") == "DESC" {
		slices.Reverse(arns)
	}
	return page("taskDefinitionArns", arns, in, 100)
}
