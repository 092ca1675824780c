package ecs

import (
	"cmp"
	"path"
	"strconv"
	"strings"
)

const nameRule = "1 to 255 letters, digits, hyphens and underscores"

func validName(name string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
	return name != "" && len(name) <= 255 && strings.Trim(name, allowed) == ""
}

func isARN(text string) bool { return strings.HasPrefix(text, "arn:") }

// shortName returns the name at the end of an ARN, and any other text as it is.
func shortName(nameOrARN string) string {
	if !isARN(nameOrARN) {
		return nameOrARN
	}
	return nameOrARN[strings.LastIndexByte(nameOrARN, '/')+1:]
}

// sameName reports whether two names or ARNs can refer to one thing. A role's path is no part of
// its name, which is unique in its account.
func sameName(a, b string) bool {
	if isARN(a) && isARN(b) {
		return a == b
	}
	return path.Base(a) == path.Base(b)
}

func clusterName(cluster string) string { return cmp.Or(shortName(cluster), "default") }

// revisionRef is a task definition's family and, unless it is 0, revision.
type revisionRef struct {
	family   string
	revision int
}

// parseRevisionRef reads "family", "family:revision", or the ARN of either.
func parseRevisionRef(text string) (revisionRef, bool) {
	if isARN(text) && !strings.Contains(text, ":task-definition/") {
		return revisionRef{}, false
	}
	family, number, numbered := strings.Cut(shortName(text), ":")
	if !numbered {
		return revisionRef{family: family}, validName(family)
	}
	revision, err := strconv.ParseUint(number, 10, 31)
	return revisionRef{family, int(revision)}, validName(family) && err == nil && revision > 0
}

func (r revisionRef) String() string {
	if r.revision == 0 {
		return r.family
	}
	return r.family + ":" + strconv.Itoa(r.revision)
}
