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
	// TemplateDriver, which is "golang", expands the data for each task.
	TemplateDriver string

	// Versioned is as in [SecretSpec].
	Versioned bool

	// Labels are merged with those that the config has. Keys that begin with "ensure." are reserved.
	Labels map[string]string
	// RemoveLabels names labels to delete.
	RemoveLabels []string
	// ReplaceLabels deletes every label that is neither in Labels nor reserved.
	ReplaceLabels bool
}

// ConfigRemoval names a config to delete, or one whose old versions to prune.
type ConfigRemoval struct {
	_ [0]func()

	// Name is required.
	Name string

	// UnusedVersions deletes instead those versions of Name that no service uses.
	UnusedVersions bool
	// Keep is the present version. It and all later ones are spared, even before any service has them.
	Keep string
}

// ConfigResult is the outcome of a call on a config.
type ConfigResult struct {
	ensure.Report

	// Name is the one to give a service. With versions it is that of the content's, in a dry run too.
	Name string `json:"name,omitempty"`
	// ID is empty if there is no such config.
	ID string `json:"id,omitempty"`
}

// EnsureConfig creates a config, or updates its labels. Its data cannot change, so other data under one name
// is [ensure.ErrImmutable]; [ConfigSpec.Versioned] is the way to replace it.
func EnsureConfig(ctx context.Context, c *Client, spec ConfigSpec, opts *ensure.Options) (ConfigResult, error) {
	report, found, err := configKind.ensure(ctx, c, blobSpec{
		blob:      blob{name: spec.Name, data: spec.Data, templating: spec.TemplateDriver},
		versioned: spec.Versioned, edit: labelEdit{spec.Labels, spec.RemoveLabels, spec.ReplaceLabels},
	}, opts)
	return ConfigResult{Report: report, Name: found.name, ID: found.id}, err
}

// RemoveConfig is as [RemoveSecret], for a config.
func RemoveConfig(ctx context.Context, c *Client, removal ConfigRemoval, opts *ensure.Options) (ConfigResult, error) {
	report, found, err := configKind.remove(ctx, c, blobRemoval{removal.Name, removal.UnusedVersions, removal.Keep}, opts)
	return ConfigResult{Report: report, Name: found.name, ID: found.id}, err
}

var configKind = blobKind{
	name: "config", maxSize: 1000<<10 - 1, api: dockerapi.Configs,
	usedBy: func(c engine.ContainerSpec) []string {
		return each(c.Configs, func(ref *engine.ConfigReference) string { return ptr.Value(ref).ConfigID })
	},
}
