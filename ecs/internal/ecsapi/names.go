package ecsapi

import (
	"cmp"
	"strconv"
	"strings"
)

// NameRule says in words what ValidName accepts.
const NameRule = "1 to 255 letters, digits, hyphens and underscores"

// ValidName reports whether ECS accepts the name for a cluster, service, family or container.
func ValidName(name string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
	return name != "" && len(name) <= 255 && strings.Trim(name, allowed) == ""
}

// IsARN tells an ARN from a name.
func IsARN(text string) bool { return strings.HasPrefix(text, "arn:") }

// ShortName returns the name at the end of an ARN, and any other text as it is.
func ShortName(nameOrARN string) string {
	if !IsARN(nameOrARN) {
		return nameOrARN
	}
	return nameOrARN[strings.LastIndexByte(nameOrARN, '/')+1:]
}

// ClusterName returns the name that a spec's Cluster field stands for.
func ClusterName(cluster string) string { return cmp.Or(ShortName(cluster), "default") }

// ServiceName returns "cluster/service", which is how reports and errors name a service.
func ServiceName(cluster, name string) string { return ClusterName(cluster) + "/" + name }

// RevisionRef names a revision of a task definition. With Revision 0 it names the family.
type RevisionRef struct {
	Family   string
	Revision int
}

// ParseRevisionRef reads "family", "family:revision", or the ARN of either.
func ParseRevisionRef(text string) (RevisionRef, bool) {
	if IsARN(text) && !strings.Contains(text, ":task-definition/") {
		return RevisionRef{}, false
	}
	family, number, numbered := strings.Cut(ShortName(text), ":")
	if !numbered {
		return RevisionRef{Family: family}, ValidName(family)
	}
	revision, err := strconv.ParseUint(number, 10, 31)
	return RevisionRef{family, int(revision)}, ValidName(family) && err == nil && revision > 0
}

// RevisionName returns "family:revision", or the family alone for revision 0.
func RevisionName(family string, revision int) string {
	if revision == 0 {
		return family
	}
	return family + ":" + strconv.Itoa(revision)
}

// String returns the reference as RevisionName does.
func (r RevisionRef) String() string { return RevisionName(r.Family, r.Revision) }
