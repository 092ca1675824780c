package composefile

import (
	"regexp"
	"slices"

	"github.com/ensure/ensure/internal/datafile"
)

// override merges a later file over the files before it. It adds two rules of the docker command to merge,
// which extends also uses: an empty value changes nothing, and a later env_file outranks an earlier environment.
func override(base, over *Value) *Value {
	eachInBoth(base.child("services"), over.child("services"), func(earlier, later *Value) {
		for _, from := range []string{"environment", "env_file"} {
			if !later.child(from).tagged() {
				eachInBoth(earlier.child(from), later.child("env_file"), keepVariable)
				eachInBoth(earlier.child(from), later.child("environment"), keepVariable)
			}
		}
		eachInBoth(earlier.child("environment"), later.child("env_file"), func(variable, fromFile *Value) { *variable = *fromFile })
		eachInBoth(earlier, later, keepSetting)
	})
	return merge(base, over, nil)
}

func (v *Value) tagged() bool { return v != nil && v.tag != "" }

// eachInBoth visits the keys that two mappings share, except those that the later mapping resets or replaces whole.
func eachInBoth(earlier, later *Value, visit func(earlier, later *Value)) {
	if !earlier.IsMapping() || !later.IsMapping() {
		return
	}
	byKey := make(map[string]*Value, len(earlier.children))
	for _, entry := range earlier.children {
		byKey[entry.Key] = entry
	}
	for _, entry := range later.children {
		if other := byKey[entry.Key]; other != nil && !entry.tagged() {
			visit(other, entry)
		}
	}
}

const emptyIsIgnored = "is ignored, since an empty, zero or false value does not override an earlier file; tag it !override or !reset"

func keepVariable(earlier, later *Value) {
	if later.text == "" && earlier.text != "" {
		later.Warnf(emptyIsIgnored)
		*later = *earlier
	}
}

func keepSetting(earlier, later *Value) {
	switch {
	case slices.Contains([]string{"env_file", "environment", "labels", "sysctls", "options", "driver_opts", "ulimits"}, later.Key):
	case later.IsMapping():
		eachInBoth(earlier, later, keepSetting)
	case later.isZero() && !earlier.isZero() && !earlier.IsNull():
		later.Warnf(emptyIsIgnored)
		later.kind = datafile.Null
	}
}

var zeroText = regexp.MustCompile(`^(?i:false|no?|off|0+(\.0*)?[a-z]*)$`)

func (v *Value) isZero() bool {
	switch v.Key {
	case "command", "entrypoint", "test":
		return !v.IsNull() && v.text == "" && len(v.children) == 0
	case "init", "tty", "stdin_open", "read_only", "disable", "memory", "pids", "max_replicas_per_node", "max_failure_ratio",
		"stop_grace_period", "interval", "timeout", "start_period", "start_interval", "delay", "monitor", "window":
		return zeroText.MatchString(v.text)
	default: // a count, such as replicas, can be overridden with zero
		return v.is(datafile.Scalar) && v.text == ""
	}
}
