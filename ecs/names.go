package ecs

import (
	"path"

	"github.com/ensure/ensure/ecs/internal/ecsapi"
)

// sameName reports whether two names or ARNs can refer to one thing. A role's path is no part of
// its name, which is unique in its account.
func sameName(a, b string) bool {
	if ecsapi.IsARN(a) && ecsapi.IsARN(b) {
		return a == b
	}
	return path.Base(a) == path.Base(b)
}
