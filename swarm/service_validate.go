package swarm

import (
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

	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/internal/ptr"
)

var (
	dnsLabelForm    = regexp.MustCompile(`^[a-zA-Z0-9](?:[-_]*[A-Za-z0-9]+)*$`)
	absolutePath    = regexp.MustCompile(`^(/|\\\\|[A-Za-z]:[\\/])`) // the nodes may run Windows
	constraintForm  = regexp.MustCompile(`^\s*([A-Za-z_][\w.-]+)\s*(==|!=)\s*(\S.*?)\s*$`)
	constraintValue = regexp.MustCompile(`^[\w\s:.*()?+[\]\\^$|/-]+$`)
)

// validateDNSLabel checks the name of a service or a network.
func validateDNSLabel(faults *fault.List, name string) {
	const maxLength = 63
	if len(name) > maxLength || !dnsLabelForm.MatchString(name) {
		faults.Addf("Name %q must be up to %d letters, digits, '-' and '_', beginning and ending with a letter or digit", name, maxLength)
	}
}

func oneOf(faults *fault.List, field, value string, allowed ...string) {
	if value != "" && !slices.Contains(allowed, value) {
		faults.Addf("%s %q must be one of %q", field, value, allowed)
	}
}

func within[T int | int64 | float64 | time.Duration](faults *fault.List, field string, value *T, low, high T) {
	if value != nil && (*value < low || *value > high || math.IsNaN(float64(*value))) {
		faults.Addf("%s %v must be from %v to %v", field, *value, low, high)
	}
}

func (s *ServiceSpec) validate(faults *fault.List) {
	validateDNSLabel(faults, s.Name)
	if _, err := reference.ParseNormalizedNamed(s.Image); s.Image != "" && err != nil {
		faults.Addf("Image %q: %v", s.Image, err)
	}
	if s.ResolveImage && s.Image == "" {
		faults.Addf("ResolveImage needs Image")
	}
	for _, key := range slices.Sorted(maps.Keys(s.Env)) {
		if key == "" || strings.Contains(key, "=") {
			name, _, _ := strings.Cut(key, "=") // the rest may be a value
			faults.Addf("Env has a name, %q, that is empty or goes on with '='", name)
		}
	}
	validateTemplates(faults, "Env", s.Env)
	validateTemplate(faults, "Hostname", s.Hostname)
	if !validText(reflect.ValueOf(s).Elem()) {
		faults.Addf("some text of the spec is not valid UTF-8, so it would be stored altered")
	}
	s.labels().validate(faults)
	s.containerLabels().validateAs(faults, "ContainerLabels")
	s.validateContainer(faults)
	validateMounts(faults, s.Mounts)
	validateFiles(faults, "Secrets", secretsDir, s.Secrets)
	validateFiles(faults, "Configs", "/", s.Configs)
	s.validateNetworking(faults)
	s.validateScheduling(faults)
	s.Update.validate(faults, "Update", "rollback")
	s.Rollback.validate(faults, "Rollback")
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

func (s *ServiceSpec) validateContainer(faults *fault.List) {
	check := s.HealthCheck
	if len(check.Test) > 0 {
		oneOf(faults, "HealthCheck.Test[0]", check.Test[0], "CMD", "CMD-SHELL", "NONE")
	}
	for field, value := range map[string]*time.Duration{
		"HealthCheck.Interval": &check.Interval, "HealthCheck.Timeout": &check.Timeout, "HealthCheck.StartPeriod": &check.StartPeriod,
		"HealthCheck.StartInterval": &check.StartInterval, "StopGracePeriod": s.StopGracePeriod,
		"Restart.Delay": s.Restart.Delay, "Restart.Window": s.Restart.Window,
	} {
		faults.Duration(field, ptr.Value(value))
	}
	within(faults, "HealthCheck.Retries", &check.Retries, 0, math.MaxInt32)
	within(faults, "OOMScoreAdj", s.OOMScoreAdj, -1000, 1000)
	oneOf(faults, "Isolation", strings.ToLower(s.Isolation), "default", "process", "hyperv")
	oneOf(faults, "Security.Seccomp", s.Security.Seccomp, "default", "unconfined", "custom")
	oneOf(faults, "Security.AppArmor", s.Security.AppArmor, "default", "disabled")
	for _, limit := range s.Ulimits {
		if limit.Name == "" || limit.Hard >= 0 && limit.Soft > limit.Hard {
			faults.Addf("Ulimits[%s] needs a Name, and a Soft limit that is not above the Hard one", limit.Name)
		}
	}
}

func validateFiles(faults *fault.List, field, dir string, files []File) {
	seen := map[string]bool{}
	for _, file := range each(files, File.normal) {
		validateBlobName(faults, field+": Name", file.Name, maxBlobName)
		if seen[resolvePath(dir, file.Target)] {
			faults.Addf("%s has the Target %q twice", field, file.Target)
		}
		seen[resolvePath(dir, file.Target)] = true
		if strings.Trim(file.UID+file.GID, "0123456789") != "" {
			faults.Addf("%s[%s]: UID and GID must be numbers, or its tasks cannot start", field, file.Target)
		}
	}
}

func (s *ServiceSpec) validateNetworking(faults *fault.List) {
	oneOf(faults, "EndpointMode", s.EndpointMode, "vip", "dnsrr")
	published := map[string]bool{}
	for _, port := range each(s.Ports, Port.normal) {
		field := "Ports[" + strconv.Itoa(port.Target) + "]"
		within(faults, field+".Target", &port.Target, 1, math.MaxUint16)
		within(faults, field+".Published", &port.Published, 0, math.MaxUint16)
		oneOf(faults, field+".Protocol", port.Protocol, "tcp", "udp", "sctp")
		oneOf(faults, field+".Mode", port.Mode, "ingress", "host")
		if port.Published != 0 && published[port.public()] {
			faults.Addf("Ports publishes %s twice", port.public())
		}
		published[port.public()] = true
	}
	s.validateEndpoint(faults)
	for i, attachment := range s.Networks {
		if attachment.Name == "" || slices.ContainsFunc(s.Networks[:i], func(a Attachment) bool { return a.Name == attachment.Name }) {
			faults.Addf("Networks[%d] needs a Name that no other has", i)
		}
	}
	for _, line := range s.Hosts {
		if fields := strings.Fields(line); len(fields) < 2 || !isIPAddress(fields[0]) && fields[0] != "host-gateway" {
			faults.Addf("Hosts %q must be an IP address and then names, as in /etc/hosts", line)
		}
	}
	for _, server := range s.DNS.Servers {
		if !isIPAddress(server) {
			faults.Addf("DNS.Servers %q is not an IP address", server)
		}
	}
}

// validateEndpoint also applies once the spec is merged with a live service.
func (s *ServiceSpec) validateEndpoint(faults *fault.List) {
	if s.EndpointMode == "dnsrr" && slices.ContainsFunc(s.Ports, func(p Port) bool { return p.normal().Mode == "ingress" }) {
		faults.Addf(`EndpointMode "dnsrr" needs every port to have Mode "host"`)
	}
}

func isIPAddress(text string) bool {
	_, err := netip.ParseAddr(text)
	return err == nil
}

func (s *ServiceSpec) validateScheduling(faults *fault.List) {
	oneOf(faults, "Mode", string(s.Mode), string(ModeReplicated), string(ModeGlobal), string(ModeReplicatedJob), string(ModeGlobalJob))
	if s.Mode != "" {
		s.validateCounts(faults, s.Mode)
	}
	for field, count := range map[string]*int{
		"Replicas": s.Replicas, "MaxConcurrent": s.MaxConcurrent, "TotalCompletions": s.TotalCompletions,
		"Placement.MaxPerNode": s.Placement.MaxPerNode, "Restart.MaxAttempts": s.Restart.MaxAttempts,
	} {
		within(faults, field, count, 0, math.MaxInt32)
	}
	oneOf(faults, "Restart.Condition", s.Restart.Condition, "any", "on-failure", "none")
	for _, constraint := range s.Placement.Constraints {
		if parts := constraintForm.FindStringSubmatch(constraint); parts == nil {
			faults.Addf("Placement.Constraints %q must have the form key == value, or key != value", constraint)
		} else if !constraintValue.MatchString(parts[3]) {
			faults.Addf(`Placement.Constraints %q: the value may contain only letters, digits, spaces and :-_.*()?+[]\^$|/`, constraint)
		}
	}

	const minMemory, minCPUs, maxCPUs = 4 << 20, 0.001, 1e6
	for field, cpus := range map[string]*float64{"Limits.CPUs": s.Limits.CPUs, "Reservations.CPUs": s.Reservations.CPUs} {
		if ptr.Value(cpus) != 0 {
			within(faults, field, cpus, minCPUs, maxCPUs)
		}
	}
	within(faults, "Limits.PIDs", s.Limits.PIDs, -1, math.MaxInt64)
	for field, memory := range map[string]int64{"Limits.Memory": ptr.Value(s.Limits.Memory), "Reservations.Memory": ptr.Value(s.Reservations.Memory)} {
		if memory != 0 && memory < minMemory {
			faults.Addf("%s %d is in bytes, and must be 4 MiB or more", field, memory)
		}
	}
}

// validateCounts refuses what the mode has no use for.
func (s *ServiceSpec) validateCounts(faults *fault.List, mode Mode) {
	if s.Replicas != nil && mode != ModeReplicated {
		faults.Addf("Replicas does not go with Mode %q", mode)
	}
	if (s.MaxConcurrent != nil || s.TotalCompletions != nil) && mode != ModeReplicatedJob {
		faults.Addf("MaxConcurrent and TotalCompletions do not go with Mode %q", mode)
	}
	if mode.job() && given(s.Update) {
		faults.Addf("a job has no Update")
	}
}

func (p UpdatePolicy) validate(faults *fault.List, field string, furtherActions ...string) {
	within(faults, field+".Parallelism", p.Parallelism, 0, math.MaxInt32)
	within(faults, field+".MaxFailureRatio", p.MaxFailureRatio, 0, 1)
	faults.Duration(field+".Delay", ptr.Value(p.Delay))
	faults.Duration(field+".Monitor", p.Monitor)
	oneOf(faults, field+".Order", p.Order, "stop-first", "start-first")
	oneOf(faults, field+".FailureAction", p.FailureAction, append([]string{"pause", "continue"}, furtherActions...)...)
}

// newerFeatures returns the fields in use that older daemons drop, by the API version that brought them.
func (s *ServiceSpec) newerFeatures() map[string][]string {
	features := map[string][]string{}
	note := func(version, field string, used bool) {
		if used && !slices.Contains(features[version], field) {
			features[version] = append(features[version], field)
		}
	}
	security := s.Security
	note("1.41", "Mode "+string(s.Mode), s.Mode.job())
	note("1.41", "Security.CapAdd and CapDrop", len(security.CapAdd)+len(security.CapDrop) > 0)
	note("1.41", "Ulimits", len(s.Ulimits) > 0)
	note("1.41", "Limits.PIDs", ptr.Value(s.Limits.PIDs) != 0)
	note("1.44", "Security.NoNewPrivileges", ptr.Value(security.NoNewPrivileges))
	note("1.44", "Security.Seccomp", security.Seccomp+security.SeccompProfile != "")
	note("1.44", "Security.AppArmor", security.AppArmor != "")
	note("1.44", "HealthCheck.StartInterval", s.HealthCheck.StartInterval != 0)
	note("1.46", "OOMScoreAdj", ptr.Value(s.OOMScoreAdj) != 0)
	for _, m := range s.Mounts {
		note("1.42", "a cluster mount", m.Type == "cluster")
		note("1.45", "a mount's Subpath", m.Subpath != "")
		note("1.46", "a mount's TmpfsOptions", len(m.TmpfsOptions) > 0)
	}
	return features
}
