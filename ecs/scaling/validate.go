package scaling

import (
	"cmp"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ensure/ensure/ecs/scaling/internal/scalingapi"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
)

// AWS's limits for one target.
const (
	maxPolicies = 50
	maxActions  = 200
	maxTags     = 50
)

var (
	ecsName      = regexp.MustCompile(`^[\w-]{1,255}$`)
	scheduleForm = regexp.MustCompile(`^(\w+)\((.+)\)$`)
)

// Validate returns an [*ensure.InvalidError] with every problem of the spec, or nil. It sends no request.
func (s Spec) Validate() error {
	var problems errs.Problems
	validateService(&problems, s.Cluster, s.Service)
	s.validateBounds(&problems)

	validateLength(&problems, "policies", len(s.Policies), maxPolicies)
	seen, trackedBy := map[string]bool{}, map[string]string{}
	for i, policy := range s.Policies {
		path := validateItemName(&problems, "policies", i, policy.Name, seen)
		policy.validate(&problems, path)
		if metric := policy.metric(); trackedBy[metric] != "" {
			problems.Add(path, "tracks the same metric as %s, and AWS allows one policy for a metric", trackedBy[metric])
		} else if metric != "" {
			trackedBy[metric] = path
		}
	}

	validateLength(&problems, "actions", len(s.Actions), maxActions)
	clear(seen)
	for i, action := range s.Actions {
		action.validate(&problems, validateItemName(&problems, "actions", i, action.Name, seen))
	}

	validateTags(&problems, s.Tags, s.RemoveTags)
	return problems.Err()
}

func validateClient(problems *errs.Problems, client *scalingapi.Client) {
	if client.IsNil() {
		problems.Add("client", "is nil")
	}
}

func validateService(problems *errs.Problems, cluster, service string) {
	const rule = "%q is not a name of 1 to 255 letters, digits, hyphens and underscores"
	if !ecsName.MatchString(scalingapi.ClusterName(cluster)) {
		problems.Add("cluster", rule, cluster)
	}
	if service == "" {
		problems.Add("service", "is required")
	} else if !ecsName.MatchString(service) {
		problems.Add("service", rule, service)
	}
}

func (s Spec) validateBounds(problems *errs.Problems) {
	validateCount(problems, "min", s.Min)
	validateCount(problems, "max", s.Max)
	validateCount(problems, "initialMin", s.InitialMin)
	validateCount(problems, "initialMax", s.InitialMax)
	if s.Min != nil && s.InitialMin != nil {
		problems.Add("initialMin", "cannot be set together with Min")
	}
	if s.Max != nil && s.InitialMax != nil {
		problems.Add("initialMax", "cannot be set together with Max")
	}
	path := "max"
	if s.Max == nil {
		path = "initialMax"
	}
	validateOrder(problems, path, cmp.Or(s.Min, s.InitialMin), cmp.Or(s.Max, s.InitialMax))
}

func validateCount(problems *errs.Problems, path string, count *int) {
	if n := ptr.Value(count); n < 0 || n > math.MaxInt32 {
		problems.Add(path, "%d is not between 0 and %d", n, math.MaxInt32)
	}
}

func validateOrder(problems *errs.Problems, path string, least, most *int) {
	if least != nil && most != nil && *most < *least {
		problems.Add(path, "%d is less than the minimum, %d", *most, *least)
	}
}

func validateLength(problems *errs.Problems, path string, length, limit int) {
	if length > limit {
		problems.Add(path, "%d are given, and AWS allows %d", length, limit)
	}
}

// validateItemName checks the name of a policy or an action, adds it to seen, and returns the item's path.
func validateItemName(problems *errs.Problems, list string, index int, name string, seen map[string]bool) (path string) {
	const longest = 256
	path = list + "[" + cmp.Or(name, strconv.Itoa(index)) + "]"
	switch {
	case name == "":
		problems.Add(path+".name", "is required")
	case utf8.RuneCountInString(name) > longest || strings.ContainsFunc(name, unicode.IsControl):
		problems.Add(path+".name", "must have at most %d characters, and no control characters", longest)
	case seen[name]:
		problems.Add(path, "is given twice")
	}
	seen[name] = true
	return path
}

func (a ScheduledAction) validate(problems *errs.Problems, path string) {
	if strings.ContainsAny(a.Name, ":/|") || strings.Trim(a.Name, " ") != a.Name {
		problems.Add(path+".name", "cannot hold a colon, a slash or a vertical bar, nor start or end with a space")
	}
	validateSchedule(problems, path+".schedule", a.Schedule)
	if a.Min == nil && a.Max == nil {
		problems.Add(path, "needs Min, Max or both")
	}
	validateCount(problems, path+".min", a.Min)
	validateCount(problems, path+".max", a.Max)
	validateOrder(problems, path+".max", a.Min, a.Max)
	if !a.EndTime.IsZero() && a.EndTime.Before(a.StartTime) {
		problems.Add(path+".endTime", "is before StartTime")
	}
}

// validateSchedule catches the habits of Unix cron. AWS checks the rest.
func validateSchedule(problems *errs.Problems, path, schedule string) {
	const example = "cron(0 8 ? * MON-FRI *)"
	form := scheduleForm.FindStringSubmatch(strings.TrimSpace(schedule))
	if form == nil {
		problems.Add(path, "%q is not a cron, rate or at expression, such as %s", schedule, example)
		return
	}
	switch fields := strings.Fields(form[2]); {
	case form[1] != "cron":
	case len(fields) != 6:
		problems.Add(path, "has %d fields, and AWS needs six: minute, hour, day of month, month, day of week and year, as in %s", len(fields), example)
	case fields[2] != "?" && fields[4] != "?":
		problems.Add(path, "needs ? as its day of month or its day of week, as in %s", example)
	}
}

func validateTags(problems *errs.Problems, set map[string]string, remove []string) {
	const longestKey, longestValue = 128, 256
	validateLength(problems, "tags", len(set), maxTags)
	for _, key := range slices.Concat(slices.Sorted(maps.Keys(set)), remove) {
		switch path := "tags[" + key + "]"; {
		case key == "" || utf8.RuneCountInString(key) > longestKey:
			problems.Add(path, "a key has 1 to %d characters", longestKey)
		case utf8.RuneCountInString(set[key]) > longestValue:
			problems.Add(path, "a value has at most %d characters", longestValue)
		case scalingapi.ReservedTag(key):
			problems.Add(path, "the aws: prefix is reserved for AWS")
		}
	}
	for _, key := range remove {
		if _, ok := set[key]; ok {
			problems.Add("tags["+key+"]", "is in both Tags and RemoveTags")
		}
	}
}
