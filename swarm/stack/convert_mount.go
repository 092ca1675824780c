package stack

import (
	"cmp"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/format"

	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/swarm"
	"github.com/ensure/ensure/swarm/stack/internal/composefile"
)

func (c *converter) mounts(list *value) (mounts []swarm.Mount) {
	read := func(item *value) []swarm.Mount {
		if item.IsMapping() {
			return []swarm.Mount{longMount(item)}
		}
		return []swarm.Mount{shortMount(item)}
	}
	for item, mount := range composefile.Latest(list, read, func(m swarm.Mount) []string { return []string{strings.TrimSuffix(m.Target, "/")} }) {
		mounts = append(mounts, c.withSource(item, mount))
	}
	return mounts
}

// withSource resolves a mount's path or volume.
func (c *converter) withSource(item *value, mount swarm.Mount) swarm.Mount {
	switch {
	case mount.Type == "bind" && mount.Source != "":
		mount.Source = hostPath(item, mount.Source)
	case mount.Type == "volume" && mount.Source == "":
		mount.NoCopy = false // the docker command sends no option for an anonymous volume
	case mount.Type == "cluster" && !strings.HasPrefix(mount.Source, "group:"):
		mount.Source = use(c.volumes, "volumes", mount.Source, item).name
	case mount.Type == "volume":
		volume := use(c.volumes, "volumes", mount.Source, item)
		if mount.Source = volume.name; !volume.external {
			mount.Driver, mount.DriverOptions, mount.VolumeLabels = volume.Get("driver").Text(), volume.Get("driver_opts").Settings(), c.volumeLabels(volume)
		}
	}
	return mount
}

func shortMount(item *value) swarm.Mount {
	parsed, err := format.ParseVolume(item.Text())
	if err != nil {
		item.Failf("%v", err)
	}
	bind := ptr.Value(parsed.Bind)
	if bind.SELinux != "" {
		item.Warnf("the option %s has no effect in a Swarm stack, and is ignored", bind.SELinux)
	}
	// The parser drops an option that it does not know, so a mistyped "ro" would leave the mount writable.
	if _, options, ok := strings.Cut(strings.TrimPrefix(item.Text(), parsed.Source+":"), parsed.Target+":"); ok {
		for option := range strings.SplitSeq(options, ",") {
			if !slices.Contains([]string{"ro", "rw", "nocopy", "z", "Z", bind.Propagation}, option) {
				item.Warnf("the option %q has no effect in a Swarm stack, and is ignored", option)
			}
		}
	}
	return swarm.Mount{
		Type: parsed.Type, Source: parsed.Source, Target: parsed.Target, ReadOnly: parsed.ReadOnly,
		Propagation: bind.Propagation, NoCopy: ptr.Value(parsed.Volume).NoCopy,
	}
}

func longMount(item *value) swarm.Mount {
	mount := swarm.Mount{
		Type: cmp.Or(item.Get("type").Text(), "volume"), Source: item.Get("source").Text(), Target: item.Get("target").Text(),
		ReadOnly: item.Get("read_only").IsTrue(), Propagation: item.Get("bind", "propagation").Text(),
		TmpfsSize: ptr.Value(item.Get("tmpfs", "size").Bytes()), TmpfsMode: fileMode(item.Get("tmpfs", "mode")),
	}
	if mount.Source != "" {
		mount.NoCopy, mount.Subpath = item.Get("volume", "nocopy").IsTrue(), item.Get("volume", "subpath").Text()
	}
	return mount
}

// absoluteOnAnyNode matches an absolute path of Linux or of Windows, whatever system reads the file.
var absoluteOnAnyNode = regexp.MustCompile(`^(/|\\\\|[A-Za-z]:[\\/])`)

// hostPath resolves the source of a bind mount on this machine, as the docker command does.
func hostPath(item *value, source string) string {
	if rest, inHome := strings.CutPrefix(source, "~"); inHome {
		home, set := item.Variable("HOME")
		if source = home + rest; !set {
			item.Failf("~ needs the variable HOME, which is not set")
		}
	}
	if absoluteOnAnyNode.MatchString(source) {
		return source
	}
	return item.Resolve(source)
}

// files converts a service's secrets or configs. A later file replaces an item that has the same source or target.
func files(list *value, section string, objects map[string]*object) (converted []swarm.File) {
	latest := composefile.Latest(list, func(item *value) []swarm.File {
		source, long := item, (*value)(nil)
		if item.IsMapping() {
			source, long = item.Get("source"), item
		}
		return []swarm.File{{
			Name: use(objects, section, source.Text(), item).name, Target: cmp.Or(long.Get("target").Text(), source.Text()),
			UID: long.Get("uid").Text(), GID: long.Get("gid").Text(), Mode: fileMode(long.Get("mode")),
		}}
	}, func(f swarm.File) []string { return []string{"from " + f.Name, "to " + f.Target} })
	for _, file := range latest {
		converted = append(converted, file)
	}
	slices.SortStableFunc(converted, func(a, b swarm.File) int { return cmp.Compare(a.Name, b.Name) })
	return converted
}

func fileMode(v *value) fs.FileMode {
	const everyBit = 0o7777
	switch mode := v.Mode(); {
	case mode == nil:
		return 0
	case *mode < 0 || *mode > everyBit:
		v.Failf("%s is not a file mode", v.Text())
		return 0
	case *mode == 0:
		v.Warnf("the mode 0 cannot be sent, so the default applies")
		return 0
	default:
		return fs.FileMode(*mode)
	}
}
