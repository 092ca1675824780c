package ecs

import (
	"math"

	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"

	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/internal/ptr"
)

func validateClient(faults *fault.List, client *awsecs.Client) {
	if client == nil {
		faults.Addf("the client is nil")
	}
}

func validateName(faults *fault.List, at, name string) {
	if name == "" {
		faults.Addf("%s is required", at)
	} else if !validName(name) {
		faults.Addf("%s: %q is not %s", at, name, nameRule)
	}
}

func validateCount(faults *fault.List, at string, count *int) {
	if n := ptr.Value(count); n < 0 || n > math.MaxInt32 {
		faults.Addf("%s: %d is not between 0 and %d", at, n, math.MaxInt32)
	}
}

func validateLength[T any](faults *fault.List, at string, list []T, limit int) {
	if len(list) > limit {
		faults.Addf("%s: %d are given, and ECS allows %d", at, len(list), limit)
	}
}

// feature is a setting, named by its path, and whether a spec uses it.
type feature struct {
	path string
	used bool
}

func usedFeatures(prefix string, features ...feature) []string {
	var used []string
	for _, f := range features {
		if f.used {
			used = append(used, prefix+f.path)
		}
	}
	return used
}
