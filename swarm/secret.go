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
	// Driver is a plugin that supplies the data, in place of Data.
	Driver string
	// TemplateDriver is "golang" to expand Data as a Go template for each task. Empty means no expansion.
	TemplateDriver string

	// Versioned gives each content a name of its own, "Name-v1", "Name-v2" and so on, which is returned in
	// [SecretResult.Name]. Giving a service the new name rolls it over to the new data.
	Versioned bool
	// UnnumberedFirst, with Versioned, calls the first version just Name, as `docker stack deploy` does. An existing
	// secret of that name counts as the first version. [SecretRemoval.UnusedVersions] never removes it.
	// As in a Compose file, an empty TemplateDriver then means no templating.
	UnnumberedFirst bool

	// AcceptUnknown accepts, with a warning, an existing secret that this library did not create, although its
	// content cannot be known. With UnnumberedFirst it does so only while there is no numbered version.
	AcceptUnknown bool

	// FingerprintKey is a random secret of 16 bytes or more, which must be the same on every call. With a key,
	// checking a secret takes microseconds, and the label gives no way to guess even a short password. A secret
	// that was created without a key gets the new label. With another key, a Versioned secret gets a new version.
	FingerprintKey ensure.Secret

	// Labels are merged with the secret's existing labels. Keys that begin with "ensure." are reserved.
	Labels map[string]string
	// RemoveLabels names labels to delete.
	RemoveLabels []string
	// ReplaceLabels deletes every label that is neither in Labels nor reserved.
	ReplaceLabels bool
}

// Validate returns the [ensure.InvalidError] that [EnsureSecret] would return for s, or nil. It sends no request.
func (s SecretSpec) Validate() error { return secretKind.validate(s.blobSpec()) }

func (s SecretSpec) blobSpec() blobSpec {
	return blobSpec{
		blob:      blob{name: s.Name, data: []byte(s.Data.Reveal()), driver: s.Driver, templating: s.TemplateDriver},
		versioned: s.Versioned, unnumberedFirst: s.UnnumberedFirst, acceptUnknown: s.AcceptUnknown,
		edit: labelEdit{s.Labels, s.RemoveLabels, s.ReplaceLabels}, fingerprintKey: []byte(s.FingerprintKey.Reveal()),
	}
}

// SecretRemoval names a secret to delete, or a secret whose old versions to delete.
type SecretRemoval struct {
	_ [0]func()

	// Name is required.
	Name string

	// UnusedVersions deletes the versions of Name that no service uses, instead of Name itself.
	UnusedVersions bool
	// Keep is the name of the current version. With UnusedVersions, that version and all newer versions stay,
	// even if no service uses them yet.
	Keep string
}

// Validate returns the [ensure.InvalidError] that [RemoveSecret] would return for s, or nil. It sends no request.
func (s SecretRemoval) Validate() error {
	return blobRemoval{s.Name, s.UnusedVersions, s.Keep}.Validate()
}

// SecretResult is the outcome of a call on a secret.
type SecretResult struct {
	ensure.Report

	// Name is the name to give a service, in a dry run too. With Versioned, it is the version that holds
	// this data, such as db-v2.
	Name string `json:"name,omitempty"`
	// ID is empty if there is no such secret.
	ID string `json:"id,omitempty"`
}

// EnsureSecret creates a secret, or updates its labels. Its data cannot change, so different data under an existing name
// returns [ensure.ErrImmutable]; [SecretSpec.Versioned] is the way to rotate it.
//
// Docker never shows a secret's data. So EnsureSecret stores a fingerprint of the data in a label. Without
// [SecretSpec.FingerprintKey] the fingerprint must be slow: a client's first check of each secret takes about a tenth of
// a second. For an existing secret without the label, or with a label from another key, it returns [ensure.ErrRefused].
func EnsureSecret(ctx context.Context, c *Client, spec SecretSpec, opts *ensure.Options) (SecretResult, error) {
	report, found, err := secretKind.ensure(ctx, c, spec.blobSpec(), opts)
	return SecretResult{Report: report, Name: found.name, ID: assigned(found.id)}, err
}

// RemoveSecret deletes a secret, or its unused versions. If the secret does not exist, the result is [ensure.Unchanged].
//
// It returns [ensure.ErrRefused], naming the services, if a service or its tasks use the secret, or if an unfinished
// update could roll back to a spec that uses it.
func RemoveSecret(ctx context.Context, c *Client, removal SecretRemoval, opts *ensure.Options) (SecretResult, error) {
	report, found, err := secretKind.remove(ctx, c, blobRemoval{removal.Name, removal.UnusedVersions, removal.Keep}, opts)
	return SecretResult{Report: report, Name: found.name, ID: assigned(found.id)}, err
}

var secretKind = blobKind{
	name: "secret", maxSize: 500<<10 - 1, hidden: true, api: dockerapi.Secrets,
	usedBy: func(c engine.ContainerSpec) []string {
		return mapSlice(c.Secrets, func(ref *engine.SecretReference) string { return ptr.Value(ref).SecretID })
	},
}
