package swarm

import (
	"context"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// ConfigSpec is the wanted state of a config. Anyone who can list configs can read it.
type ConfigSpec struct {
	// Name is required: up to 64 letters, digits, '-', '_' and '.', or 58 with Versioned.
	Name string

	// Data is required, is under 1000 KiB, and is stored exactly as it is given. Reports show only its size.
	Data []byte
	// TemplateDriver is "golang" to expand Data as a Go template for each task. Empty means no expansion.
	TemplateDriver string

	// Versioned gives each content a name of its own, as [SecretSpec.Versioned] does.
	Versioned bool
	// UnnumberedFirst, with Versioned, calls the first version just Name, as [SecretSpec.UnnumberedFirst] does.
	UnnumberedFirst bool

	// Labels are merged with the config's existing labels. Keys that begin with "ensure." are reserved.
	Labels map[string]string
	// RemoveLabels names labels to delete.
	RemoveLabels []string
	// ReplaceLabels deletes every label that is neither in Labels nor reserved.
	ReplaceLabels bool
}

// Validate returns the [ensure.InvalidError] that [EnsureConfig] would return for s, or nil. It sends no request.
func (s ConfigSpec) Validate() error { return configKind.validate(s.blobSpec()) }

func (s ConfigSpec) blobSpec() blobSpec {
	return blobSpec{
		blob:      blob{name: s.Name, data: s.Data, templating: s.TemplateDriver},
		versioned: s.Versioned, unnumberedFirst: s.UnnumberedFirst, edit: labelEdit{s.Labels, s.RemoveLabels, s.ReplaceLabels},
	}
}

// ConfigRemoval names a config to delete, or a config whose old versions to delete.
type ConfigRemoval struct {
	_ [0]func()

	// Name is required.
	Name string

	// UnusedVersions deletes the versions of Name that no service uses, instead of Name itself.
	UnusedVersions bool
	// Keep is the name of the current version. With UnusedVersions, that version and all newer versions stay,
	// even if no service uses them yet.
	Keep string
}

// Validate returns the [ensure.InvalidError] that [RemoveConfig] would return for s, or nil. It sends no request.
func (s ConfigRemoval) Validate() error {
	return blobRemoval{s.Name, s.UnusedVersions, s.Keep}.Validate()
}

// ConfigResult is the outcome of a call on a config.
type ConfigResult struct {
	ensure.Report

	// Name is the name to give a service, in a dry run too. With Versioned, it is the version that holds
	// this data, such as db-v2.
	Name string `json:"name,omitempty"`
	// ID is empty if there is no such config.
	ID string `json:"id,omitempty"`
}

// EnsureConfig creates a config, or updates its labels. Its data cannot change, so different data under an existing name
// returns [ensure.ErrImmutable]; [ConfigSpec.Versioned] is the way to replace it.
func EnsureConfig(ctx context.Context, c *Client, spec ConfigSpec, opts *ensure.Options) (ConfigResult, error) {
	report, found, err := configKind.ensure(ctx, c, spec.blobSpec(), opts)
	return ConfigResult{Report: report, Name: found.name, ID: assigned(found.id)}, err
}

// RemoveConfig deletes a config, or its unused versions, by the same rules as [RemoveSecret].
func RemoveConfig(ctx context.Context, c *Client, removal ConfigRemoval, opts *ensure.Options) (ConfigResult, error) {
	report, found, err := configKind.remove(ctx, c, blobRemoval{removal.Name, removal.UnusedVersions, removal.Keep}, opts)
	return ConfigResult{Report: report, Name: found.name, ID: assigned(found.id)}, err
}

var configKind = blobKind{
	name: "config", maxSize: 1000<<10 - 1, api: dockerapi.Configs,
	usedBy: func(c engine.ContainerSpec) []string {
		return mapSlice(c.Configs, func(ref *engine.ConfigReference) string { return ptr.Value(ref).ConfigID })
	},
}
