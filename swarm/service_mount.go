package swarm

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/ensure/ensure/internal/errs"
)

func (m Mount) normal() Mount {
	if m.Type == "" && absolutePath.MatchString(m.Source) {
		m.Type = "bind"
	}
	m.Type, m.Propagation = cmp.Or(strings.ToLower(m.Type), "volume"), strings.ToLower(m.Propagation)
	return m
}

func validateMounts(problems *errs.Problems, mounts []Mount) {
	seen := map[string]bool{}
	for _, m := range mapSlice(mounts, Mount.normal) {
		field := "mounts[" + m.Target + "]"
		oneOf(problems, field+".type", m.Type, "bind", "volume", "tmpfs", "npipe", "cluster")
		oneOf(problems, field+".propagation", m.Propagation, "rprivate", "private", "rshared", "shared", "rslave", "slave")
		validateTemplates(problems, field+".driverOptions", m.DriverOptions)
		validateTemplates(problems, field+".volumeLabels", m.VolumeLabels)
		validateTemplate(problems, field+".source", m.Source)
		validateTemplate(problems, field+".target", m.Target)
		switch stored := m.forDaemon(); {
		case m.Target == "" || m.Type != "npipe" && !mayBeAbsolute(m.Target):
			problems.Add(field+".target", "must be an absolute path")
		case seen[resolvePath("/", m.Target)]:
			problems.Add(field, "is given twice")
		case m.Type == "bind" && !mayBeAbsolute(m.Source), m.Type == "volume" && m.sourceIsPath():
			problems.Add(field+".source", "%q must be an absolute path for a bind, or a name for a volume", m.Source)
		case m.Type == "tmpfs" && m.Source != "":
			problems.Add(field+".source", "a tmpfs has no source")
		case stored.BindOptions != nil && m.Type != "bind", stored.VolumeOptions != nil && m.Type != "volume", stored.TmpfsOptions != nil && m.Type != "tmpfs":
			problems.Add(field, "has options that are not for a %s", m.Type)
		}
		seen[resolvePath("/", m.Target)] = true
	}
}

// mayBeAbsolute allows for a template, which each node expands.
func mayBeAbsolute(text string) bool {
	return absolutePath.MatchString(text) || strings.HasPrefix(text, "{{")
}

// sourceIsPath reports whether a volume's Source cannot be a name. A plugin's volume can have slashes in
// its name, and with no Driver given, a plugin may already hold the volume.
func (m Mount) sourceIsPath() bool {
	hasSlash := strings.ContainsAny(m.Source, `/\`) && !strings.Contains(m.Source, "{{")
	relative := strings.HasPrefix(m.Source, ".") || strings.HasPrefix(m.Source, "~")
	return absolutePath.MatchString(m.Source) || hasSlash && (m.Driver == "local" || m.Driver == "" && relative)
}

// withoutDropped returns the mounts without the bind options that a daemon accepts and never stores, and
// a warning for each. An option counts as stored once the live mount shows it.
func withoutDropped(mounts, live []Mount) (stored []Mount, warnings []string) {
	stored = mapSlice(mounts, func(m Mount) Mount {
		var has Mount
		if i := slices.IndexFunc(live, func(l Mount) bool { return samePath("/", l.Target, m.Target) }); i >= 0 {
			has = live[i]
		}
		drop := func(name string, wanted *bool, kept bool) {
			if *wanted && !kept {
				*wanted = false
				warnings = append(warnings, "mounts["+m.Target+"]."+name+": has no effect, because Docker does not store it for a service")
			}
		}
		drop("createMountpoint", &m.CreateMountpoint, has.CreateMountpoint)
		drop("readOnlyNonRecursive", &m.ReadOnlyNonRecursive, has.ReadOnlyNonRecursive)
		drop("readOnlyForceRecursive", &m.ReadOnlyForceRecursive, has.ReadOnlyForceRecursive)
		return m
	})
	return stored, warnings
}

// withLiveTargets returns the spec with each target that names the same path as a live target spelled like
// that live target. Docker stores paths as they were typed, and another spelling would restart every task.
func (s ServiceSpec) withLiveTargets(live ServiceSpec) ServiceSpec {
	ofFile := func(f *File) *string { return &f.Target }
	s.Secrets = respelled(s.Secrets, live.Secrets, secretsDir, ofFile)
	s.Configs = respelled(s.Configs, live.Configs, "/", ofFile)
	s.Mounts = respelled(s.Mounts, live.Mounts, "/", func(m *Mount) *string { return &m.Target })
	return s
}

func respelled[T any](items, live []T, dir string, target func(*T) *string) []T {
	return mapSlice(items, func(item T) T {
		if i := slices.IndexFunc(live, func(l T) bool { return samePath(dir, *target(&l), *target(&item)) }); i >= 0 {
			*target(&item) = *target(&live[i])
		}
		return item
	})
}

// secretsDir is where a secret with a relative target goes. Other relative targets are under the root.
const secretsDir = "/run/secrets"

func samePath(dir, a, b string) bool { return resolvePath(dir, a) == resolvePath(dir, b) }

// resolvePath returns the one spelling of a container's path, where a relative path is under dir.
func resolvePath(dir, name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(dir, name)
}
