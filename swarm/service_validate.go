package swarm

import (
	"cmp"
	"iter"
	"maps"
	"math"
	"net/netip"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/distribution/reference"

	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/ptr"
)

var (
	dnsLabelForm    = regexp.MustCompile(`^[a-zA-Z0-9](?:[-_]*[A-Za-z0-9]+)*$`)
	absolutePath    = regexp.MustCompile(`^(/|\\\\|[A-Za-z]:[\\/])`) // the nodes may run Windows
	constraintForm  = regexp.MustCompile(`^\s*([A-Za-z_][\w.-]+)\s*(==|!=)\s*(\S.*?)\s*$`)
	constraintValue = regexp.MustCompile(`^[\w\s:.*()?+[\]\\^$|/-]+$`)
)

// validateDNSLabel checks the name of a service or a network.
func validateDNSLabel(problems *errs.Problems, name string) {
	const maxLength = 63
	if len(name) > maxLength || !dnsLabelForm.MatchString(name) {
		problems.Add("name", "%q must be up to %d letters, digits, '-' and '_', beginning and ending with a letter or digit", name, maxLength)
	}
}

func oneOf(problems *errs.Problems, field, value string, allowed ...string) {
	if value != "" && !slices.Contains(allowed, value) {
		problems.Add(field, "%q must be one of %q", value, allowed)
	}
}

func within[T int | int64 | float64 | time.Duration](problems *errs.Problems, field string, value *T, low, high T) {
	if value != nil && (*value < low || *value > high || math.IsNaN(float64(*value))) {
		problems.Add(field, "%v must be from %v to %v", *value, low, high)
	}
}

// inKeyOrder keeps the order of a spec's problems the same from call to call.
func inKeyOrder[T any](fields map[string]T) iter.Seq2[string, T] {
	return func(yield func(string, T) bool) {
		for _, field := range slices.Sorted(maps.Keys(fields)) {
			if !yield(field, fields[field]) {
				return
			}
		}
	}
}

// Validate returns the [ensure.InvalidError] that [EnsureService] would return for s, or nil. It sends no request.
func (s ServiceSpec) Validate() error {
	var problems errs.Problems
	s.validate(&problems)
	return problems.Err()
}

func (s *ServiceSpec) validate(problems *errs.Problems) {
	validateDNSLabel(problems, s.Name)
	if _, err := reference.ParseNormalizedNamed(s.Image); s.Image != "" && err != nil {
		problems.Add("image", "%q: %v", s.Image, err)
	}
	if s.Exact && s.Image == "" {
		problems.Add("image", "is required, since the spec is the whole definition")
	}
	if s.ResolveImage && s.Image == "" {
		problems.Add("resolveImage", "needs an image; set Image")
	}
	s.validateEnv(problems)
	validateTemplate(problems, "hostname", s.Hostname)
	if !validText(reflect.ValueOf(s).Elem()) {
		problems.Add("", "some text of the spec is not valid UTF-8, so it would be stored altered")
	}
	s.labels().validate(problems)
	s.containerLabels().validateAs(problems, "containerLabels", "RemoveContainerLabels")
	s.validateContainer(problems)
	validateMounts(problems, s.Mounts)
	validateFiles(problems, "secrets", secretsDir, s.Secrets)
	validateFiles(problems, "configs", "/", s.Configs)
	s.validateNetworking(problems)
	s.validateScheduling(problems)
	s.Update.validate(problems, "update", "rollback")
	s.Rollback.validate(problems, "rollback")
}

func (s *ServiceSpec) validateEnv(problems *errs.Problems) {
	for _, key := range slices.Concat(slices.Sorted(maps.Keys(s.Env)), s.UnsetEnv) {
		if key == "" || strings.Contains(key, "=") {
			name, _, _ := strings.Cut(key, "=") // the rest may be a value
			problems.Add("env["+name+"]", "the name is empty or contains '='")
		}
	}
	for _, name := range s.UnsetEnv {
		if _, set := s.Env[name]; set {
			problems.Add("env["+name+"]", "is both set and named in UnsetEnv")
		}
	}
	validateTemplates(problems, "env", s.Env)
}

func validText(v reflect.Value) bool {
	valid := true
	switch v.Kind() {
	case reflect.String:
		return utf8.ValidString(v.String())
	case reflect.Struct:
		for _, field := range v.Fields() {
			valid = valid && validText(field)
		}
	case reflect.Slice, reflect.Map:
		for key, item := range v.Seq2() {
			valid = valid && validText(key) && validText(item)
		}
	default:
	}
	return valid
}

func (s *ServiceSpec) validateContainer(problems *errs.Problems) {
	check := s.HealthCheck
	if len(check.Test) > 0 {
		oneOf(problems, "healthCheck.test[0]", check.Test[0], "CMD", "CMD-SHELL", "NONE")
	}
	for field, value := range inKeyOrder(map[string]*time.Duration{
		"healthCheck.interval": &check.Interval, "healthCheck.timeout": &check.Timeout, "healthCheck.startPeriod": &check.StartPeriod,
		"healthCheck.startInterval": &check.StartInterval, "stopGracePeriod": s.StopGracePeriod,
		"restart.delay": s.Restart.Delay, "restart.window": s.Restart.Window,
	}) {
		problems.Duration(field, ptr.Value(value))
	}
	within(problems, "healthCheck.retries", &check.Retries, 0, math.MaxInt32)
	within(problems, "oomScoreAdj", s.OOMScoreAdj, -1000, 1000)
	oneOf(problems, "isolation", strings.ToLower(s.Isolation), "default", "process", "hyperv")
	oneOf(problems, "security.seccomp", s.Security.Seccomp, "default", "unconfined", "custom")
	oneOf(problems, "security.appArmor", s.Security.AppArmor, "default", "disabled")
	for _, limit := range s.Ulimits {
		if limit.Name == "" || limit.Hard >= 0 && limit.Soft > limit.Hard {
			problems.Add("ulimits["+limit.Name+"]", "needs a name, and a soft limit that is not above the hard limit")
		}
	}
}

func validateFiles(problems *errs.Problems, field, dir string, files []File) {
	seen := map[string]bool{}
	for _, file := range mapSlice(files, File.normal) {
		validateBlobName(problems, field+"["+file.Target+"].name", file.Name, maxBlobName)
		if seen[resolvePath(dir, file.Target)] {
			problems.Add(field+"["+file.Target+"]", "the target is given twice")
		}
		seen[resolvePath(dir, file.Target)] = true
		if strings.Trim(file.UID+file.GID, "0123456789") != "" {
			problems.Add(field+"["+file.Target+"]", "the UID and GID must be numbers, or the tasks cannot start")
		}
	}
}

func (s *ServiceSpec) validateNetworking(problems *errs.Problems) {
	oneOf(problems, "endpointMode", s.EndpointMode, "vip", "dnsrr")
	published := map[string]bool{}
	for _, port := range mapSlice(s.Ports, Port.normal) {
		field := "ports[" + strconv.Itoa(port.Target) + "/" + port.Protocol + "]"
		within(problems, field+".target", &port.Target, 1, math.MaxUint16)
		within(problems, field+".published", &port.Published, 0, math.MaxUint16)
		oneOf(problems, field+".protocol", port.Protocol, "tcp", "udp", "sctp")
		oneOf(problems, field+".mode", port.Mode, "ingress", "host")
		if port.Published != 0 && published[port.public()] {
			problems.Add("ports", "publishes %s twice", port.public())
		}
		published[port.public()] = true
	}
	s.validateEndpoint(problems)
	for i, attachment := range s.Networks {
		if attachment.Name == "" || slices.ContainsFunc(s.Networks[:i], func(a Attachment) bool { return a.Name == attachment.Name }) {
			problems.Add("networks["+cmp.Or(attachment.Name, strconv.Itoa(i))+"]", "needs a name that no other network in the list has")
		}
	}
	for _, line := range s.Hosts {
		if fields := strings.Fields(line); len(fields) < 2 || !isIPAddress(fields[0]) && fields[0] != "host-gateway" {
			problems.Add("hosts", "%q must be an IP address and then names, as in /etc/hosts", line)
		}
	}
	for _, server := range s.DNS.Servers {
		if !isIPAddress(server) {
			problems.Add("dns.servers", "%q is not an IP address", server)
		}
	}
}

// validateEndpoint also applies once the spec is merged with a live service.
func (s *ServiceSpec) validateEndpoint(problems *errs.Problems) {
	if s.EndpointMode == "dnsrr" && slices.ContainsFunc(s.Ports, func(p Port) bool { return p.normal().Mode == "ingress" }) {
		problems.Add("endpointMode", `"dnsrr" needs every port to have Mode "host"`)
	}
}

func isIPAddress(text string) bool {
	_, err := netip.ParseAddr(text)
	return err == nil
}

func (s *ServiceSpec) validateScheduling(problems *errs.Problems) {
	oneOf(problems, "mode", string(s.Mode), string(ModeReplicated), string(ModeGlobal), string(ModeReplicatedJob), string(ModeGlobalJob))
	if s.Mode != "" || s.Exact {
		s.validateCounts(problems, cmp.Or(s.Mode, ModeReplicated))
	}
	for field, count := range inKeyOrder(map[string]*int{
		"replicas": s.Replicas, "maxConcurrent": s.MaxConcurrent, "totalCompletions": s.TotalCompletions,
		"placement.maxPerNode": s.Placement.MaxPerNode, "restart.maxAttempts": s.Restart.MaxAttempts,
	}) {
		within(problems, field, count, 0, math.MaxInt32)
	}
	oneOf(problems, "restart.condition", s.Restart.Condition, "any", "on-failure", "none")
	for _, constraint := range s.Placement.Constraints {
		if parts := constraintForm.FindStringSubmatch(constraint); parts == nil {
			problems.Add("placement.constraints", "%q must have the form key == value, or key != value", constraint)
		} else if !constraintValue.MatchString(parts[3]) {
			problems.Add("placement.constraints", `%q: the value may contain only letters, digits, spaces and :-_.*()?+[]\^$|/`, constraint)
		}
	}

	const minMemory, minCPUs, maxCPUs = 4 << 20, 0.001, 1e6
	for field, cpus := range inKeyOrder(map[string]*float64{"limits.cpus": s.Limits.CPUs, "reservations.cpus": s.Reservations.CPUs}) {
		if ptr.Value(cpus) != 0 {
			within(problems, field, cpus, minCPUs, maxCPUs)
		}
	}
	within(problems, "limits.pids", s.Limits.PIDs, -1, math.MaxInt64)
	for field, memory := range inKeyOrder(map[string]int64{"limits.memory": ptr.Value(s.Limits.Memory), "reservations.memory": ptr.Value(s.Reservations.Memory)}) {
		if memory != 0 && memory < minMemory {
			problems.Add(field, "%d is in bytes, and must be 4 MiB or more", memory)
		}
	}
}

// validateCounts reports the fields that the mode does not use.
func (s *ServiceSpec) validateCounts(problems *errs.Problems, mode Mode) {
	if s.Replicas != nil && mode != ModeReplicated {
		problems.Add("replicas", "cannot be set in mode %q", mode)
	}
	if s.MaxConcurrent != nil && mode != ModeReplicatedJob {
		problems.Add("maxConcurrent", "cannot be set in mode %q", mode)
	}
	if s.TotalCompletions != nil && mode != ModeReplicatedJob {
		problems.Add("totalCompletions", "cannot be set in mode %q", mode)
	}
	if mode.job() && isSet(s.Update) {
		problems.Add("update", "a job has no update policy")
	}
}

func (p UpdatePolicy) validate(problems *errs.Problems, field string, furtherActions ...string) {
	within(problems, field+".parallelism", p.Parallelism, 0, math.MaxInt32)
	within(problems, field+".maxFailureRatio", p.MaxFailureRatio, 0, 1)
	problems.Duration(field+".delay", ptr.Value(p.Delay))
	problems.Duration(field+".monitor", p.Monitor)
	oneOf(problems, field+".order", p.Order, "stop-first", "start-first")
	oneOf(problems, field+".failureAction", p.FailureAction, append([]string{"pause", "continue"}, furtherActions...)...)
}

// newerFeatures returns the fields in use that older daemons drop, by the API version that added them.
func (s *ServiceSpec) newerFeatures() map[string][]string {
	features := map[string][]string{}
	note := func(version, field string, used bool) {
		if used {
			features[version] = append(features[version], field)
		}
	}
	security := s.Security
	note("1.41", "mode", s.Mode.job())
	note("1.41", "security.capAdd", len(security.CapAdd) > 0)
	note("1.41", "security.capDrop", len(security.CapDrop) > 0)
	note("1.41", "ulimits", len(s.Ulimits) > 0)
	note("1.41", "limits.pids", ptr.Value(s.Limits.PIDs) != 0)
	note("1.44", "security.noNewPrivileges", ptr.Value(security.NoNewPrivileges))
	note("1.44", "security.seccomp", security.Seccomp+security.SeccompProfile != "")
	note("1.44", "security.appArmor", security.AppArmor != "")
	note("1.44", "healthCheck.startInterval", s.HealthCheck.StartInterval != 0)
	note("1.46", "oomScoreAdj", ptr.Value(s.OOMScoreAdj) != 0)
	for _, m := range s.Mounts {
		note("1.42", "mounts["+m.Target+"].type", m.Type == "cluster")
		note("1.45", "mounts["+m.Target+"].subpath", m.Subpath != "")
		note("1.46", "mounts["+m.Target+"].tmpfsOptions", len(m.TmpfsOptions) > 0)
	}
	return features
}
