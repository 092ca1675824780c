package swarm

import (
	"context"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/ptr"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// SecretSpec is the wanted state of a secret.
type SecretSpec struct {
	// Name is required: up to 64 letters, digits, '-', '_' and '.', or 58 with Versioned.
	Name string

	// Data is under 500 KiB, and is stored exactly as it is given. It is required, unless Driver is set.
	Data ensure.Secret
	// Driver is a plugin that supplies the data instead.
	Driver string
	// TemplateDriver, which is "golang", expands the data for each task.
	TemplateDriver string

	// Versioned gives each content a name of its own, "Name-v1", "Name-v2" and so on, which the result has.
	// A service rolls over when it is given the new one.
	Versioned bool

	// AcceptUnknown lets a secret that this library did not create pass, with a warning, although its
	// content cannot be known.
	AcceptUnknown bool

	// Labels are merged with those that the secret has. Keys that begin with "ensure." are reserved.
	Labels map[string]string
	// RemoveLabels names labels to delete.
	RemoveLabels []string
	// ReplaceLabels deletes every label that is neither in Labels nor reserved.
	ReplaceLabels bool
}

// SecretRemoval names a secret to delete, or one whose old versions to prune.
type SecretRemoval struct {
	_ [0]func()

	// Name is required.
	Name string

	// UnusedVersions deletes instead those versions of Name that no service uses.
	UnusedVersions bool
	// Keep is the present version. It and all later ones are spared, even before any service has them.
	Keep string
}

// SecretResult is the outcome of a call on a secret.
type SecretResult struct {
	ensure.Report

	// Name is the one to give a service. With versions it is that of the content's, in a dry run too.
	Name string `json:"name,omitempty"`
	// ID is empty if there is no such secret.
	ID string `json:"id,omitempty"`
}

// EnsureSecret creates a secret, or updates its labels. Its data cannot change, so other data under one name
// is [ensure.ErrImmutable]; [SecretSpec.Versioned] is the way to rotate it.
//
// Docker never shows a secret's data. It is recognised by a label with a salted, slow fingerprint, which takes
// about a tenth of a second to check. Without that label the content cannot be known, which is [ensure.ErrRefused].
func EnsureSecret(ctx context.Context, c *Client, spec SecretSpec, opts *ensure.Options) (SecretResult, error) {
	report, found, err := secretKind.ensure(ctx, c, blobSpec{
		blob:      blob{name: spec.Name, data: []byte(spec.Data.Reveal()), driver: spec.Driver, templating: spec.TemplateDriver},
		versioned: spec.Versioned, acceptUnknown: spec.AcceptUnknown, edit: labelEdit{spec.Labels, spec.RemoveLabels, spec.ReplaceLabels},
	}, opts)
	return SecretResult{Report: report, Name: found.name, ID: found.id}, err
}

// RemoveSecret deletes a secret, or its unused versions. One that a service or its tasks use, or that
// an unfinished update would roll back to, is [ensure.ErrRefused], naming the services. One that is missing is [ensure.Unchanged].
func RemoveSecret(ctx context.Context, c *Client, removal SecretRemoval, opts *ensure.Options) (SecretResult, error) {
	report, found, err := secretKind.remove(ctx, c, blobRemoval{removal.Name, removal.UnusedVersions, removal.Keep}, opts)
	return SecretResult{Report: report, Name: found.name, ID: found.id}, err
}

var secretKind = blobKind{
	name: "secret", maxSize: 500<<10 - 1, hidden: true, api: dockerapi.Secrets,
	usedBy: func(c engine.ContainerSpec) []string {
		return each(c.Secrets, func(ref *engine.SecretReference) string { return ptr.Value(ref).SecretID })
	},
}
