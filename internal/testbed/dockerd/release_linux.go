package dockerd

import "os"

// Release is a version of Docker that scripts/integration installs.
type Release struct {
	// Name is how users know it.
	Name string

	apiVersion string
	path       string // where its daemon, runtime and command are
}

// The releases. Current is first on PATH, and Oldest is Debian's.
var (
	Current = Release{Name: "29", apiVersion: "1.55", path: os.Getenv("PATH")}
	Oldest  = Release{Name: "20.10", apiVersion: "1.41", path: "/usr/sbin:/usr/bin:/sbin:/bin"}
)

func (r Release) environment() []string { return []string{"PATH=" + r.path} }
