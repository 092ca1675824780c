package swarm

import (
	"cmp"
	"math"
	"net/netip"
	"strconv"
	"strings"

	"github.com/distribution/reference"

	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/ptr"
)

// noValue stands in the Env of a normal spec for a variable of UnsetEnv, which Docker stores without "=".
// No real value is the same, since it is not valid UTF-8.
const noValue = "\xff"

// normal returns a copy of the spec in the spelling that a stored service is read in.
func (s ServiceSpec) normal() ServiceSpec {
	s.Image, s.Isolation = normalImage(s.Image), strings.ToLower(s.Isolation)
	if s.UnsetEnv != nil {
		s.Env = diff.Overlay(s.Env, nil)
		for _, name := range s.UnsetEnv {
			s.Env[name] = noValue
		}
		s.UnsetEnv = nil
	}
	s.DNS.Servers = mapSlice(s.DNS.Servers, normalIPAddress)
	s.Mounts, s.Ports = mapSlice(s.Mounts, Mount.normal), mapSlice(s.Ports, Port.normal)
	s.Secrets, s.Configs = mapSlice(s.Secrets, File.normal), mapSlice(s.Configs, File.normal)
	s.Hosts = mapSlice(s.Hosts, func(line string) string { return strings.Join(strings.Fields(line), " ") })
	s.Placement.Constraints = mapSlice(s.Placement.Constraints, func(c string) string { return constraintForm.ReplaceAllString(c, "$1 $2 $3") })
	s.Security.CapAdd, s.Security.CapDrop = mapSlice(s.Security.CapAdd, normalCapability), mapSlice(s.Security.CapDrop, normalCapability)
	for _, cpus := range []**float64{&s.Limits.CPUs, &s.Reservations.CPUs} {
		if *cpus != nil {
			*cpus = cpusOf(nanoCPUs(*cpus))
		}
	}
	for _, ratio := range []**float64{&s.Update.MaxFailureRatio, &s.Rollback.MaxFailureRatio} {
		if *ratio != nil {
			*ratio = ratioOf(float32(**ratio))
		}
	}
	return s
}

// normalImage spells an image as the docker command stores it.
func normalImage(image string) string {
	named, err := reference.ParseNormalizedNamed(image)
	if err != nil {
		return image
	}
	return reference.FamiliarString(reference.TagNameOnly(named))
}

// sameImage takes a tag to be the same as that tag pinned to any digest.
func sameImage(live, want string) bool { return strings.HasPrefix(live, want+"@") }

// normalIPAddress spells an address as Docker 29 stores it.
func normalIPAddress(text string) string {
	if addr, err := netip.ParseAddr(text); err == nil {
		return addr.String()
	}
	return text
}

func normalCapability(name string) string {
	if name = strings.ToUpper(strings.TrimSpace(name)); name == "ALL" {
		return name
	}
	return "CAP_" + strings.TrimPrefix(name, "CAP_")
}

func (f File) normal() File {
	const readable = 0o444
	return File{Name: f.Name, Target: cmp.Or(f.Target, f.Name), UID: cmp.Or(f.UID, "0"), GID: cmp.Or(f.GID, "0"), Mode: cmp.Or(f.Mode, readable)}
}

func (p Port) normal() Port {
	p.Protocol, p.Mode = cmp.Or(strings.ToLower(p.Protocol), "tcp"), cmp.Or(strings.ToLower(p.Mode), "ingress")
	return p
}

func (p Port) public() string { return strconv.Itoa(p.Published) + "/" + p.Protocol }

const nano = 1e9

func nanoCPUs(cpus *float64) int64 { return int64(math.Round(ptr.Value(cpus) * nano)) }

func cpusOf(nanos int64) *float64 { return new(float64(nanos) / nano) }

// ratioOf gives the shortest decimal that the stored ratio stands for.
func ratioOf(stored float32) *float64 {
	ratio, _ := strconv.ParseFloat(strconv.FormatFloat(float64(stored), 'g', -1, 32), 64)
	return &ratio
}
