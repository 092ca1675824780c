package swarm

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"

	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

const unknownContent = "the secret's content cannot be known, as it has no " + fingerprintLabel + " label that this release can read"

var errOtherKey = errs.Refused("fingerprintKey: the secret's fingerprint was made with another key, or the spec has none; set FingerprintKey to that key")

// find leaves in b.found the secret or config that the spec stands for, or the name to create it under.
// It tries a short list first, since a list of configs has the data of every version.
func (b *blobCall) find(ctx context.Context, plan *converge.Plan) error {
	blobs, err := b.shortList(ctx)
	if err == nil {
		if err = b.choose(ctx, blobs, plan); b.found.id != "" {
			return err
		}
		blobs, err = b.kind.list(ctx, b.client, b.spec.name)
	}
	if err := plan.NoteMissing(b.client.asPrerequisite(err)); err != nil {
		return err
	}
	return b.choose(ctx, blobs, plan)
}

// shortList returns the secrets or configs that are likely to match the spec. That none matches proves nothing.
func (b *blobCall) shortList(ctx context.Context) ([]blob, error) {
	switch label, shared := dockerapi.SharedLabel(ctx); {
	case shared:
		return b.kind.labelled(ctx, b.client, label)
	case b.kind.hidden:
		return nil, nil
	case b.spec.versioned:
		return b.kind.labelled(ctx, b.client, versionLabel+"="+b.spec.name, digestLabel+"="+digestOf(b.spec.data))
	default:
		return b.kind.inspect(ctx, b.client, b.spec.name)
	}
}

func digestOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func (b *blobCall) choose(ctx context.Context, blobs []blob, plan *converge.Plan) error {
	b.found = blob{name: b.spec.name}
	plain := filter(blobs, func(live blob) bool { return live.name == b.spec.name })
	versions := versionsOf(blobs, b.spec.name)
	switch {
	case !b.spec.versioned && len(plain) > 0:
		return b.choosePlain(ctx, plain[0], plan)
	case !b.spec.versioned, b.spec.unnumberedFirst && len(plain)+len(versions) == 0:
		return nil
	case b.spec.unnumberedFirst:
		versions = slices.Concat(plain, versions)
	}

	for _, version := range slices.Backward(versions) {
		switch field, known, err := b.difference(ctx, version); {
		case err != nil:
			return err
		case field == "" && known:
			b.found = version
			return nil
		case !known && isKeyed(version.labels[fingerprintLabel]):
			if len(b.prints.key) == 0 { // a new version would have a fingerprint that can be guessed at
				return errOtherKey
			}
		case !known && b.spec.acceptUnknown && len(versions) == 1 && version.name == b.spec.name:
			b.found, plan.Warnings = version, []string{unknownContent + "; it is kept even if the data has changed; " +
				"to replace it with a new version, unset AcceptUnknown, or in a stack set TakeOverSecrets"}
			return nil
		}
	}
	return b.nameNextVersion(blobs)
}

func (b *blobCall) choosePlain(ctx context.Context, live blob, plan *converge.Plan) error {
	b.found = live
	switch field, known, err := b.difference(ctx, live); {
	case err != nil:
		return err
	case field != "":
		return errs.Immutable("%s: differs, and Docker cannot change it; set Versioned, or remove the %s first", field, b.kind.name)
	case !known && isKeyed(live.labels[fingerprintLabel]):
		return errOtherKey
	case !known && !b.spec.acceptUnknown:
		return errs.Refused("%s; set Versioned to create a new version beside it, or set AcceptUnknown", unknownContent)
	case !known:
		plan.Warnings = []string{unknownContent}
	}
	return nil
}

func (b *blobCall) nameNextVersion(blobs []blob) error {
	highest := 0
	for _, other := range blobs {
		highest = max(highest, other.number(b.spec.name))
	}
	if b.found.name += versionSuffix + strconv.Itoa(highest+1); len(b.found.name) > maxBlobName {
		return errs.Immutable("data: differs, and the name of a new version, %s, would have over %d characters; choose a shorter name", b.found.name, maxBlobName)
	}
	return nil
}

// difference returns the path of an immutable field in which live differs from the spec.
// known is false if the data cannot be compared.
func (b *blobCall) difference(ctx context.Context, live blob) (field string, known bool, err error) {
	switch {
	case live.driver != b.spec.driver:
		return "driver", true, nil
	case (b.spec.templating != "" || b.spec.unnumberedFirst) && live.templating != b.spec.templating:
		return "templateDriver", true, nil
	}
	same, known := bytes.Equal(live.data, b.spec.data), true
	if b.isFingerprinted() && !isPlaceholder(live.id) { // a planned secret has its data
		same, known, err = b.prints.matches(ctx, live.labels[fingerprintLabel])
	}
	if known && !same {
		return "data", true, err
	}
	return "", known, err
}

func (b *blobCall) isFingerprinted() bool { return b.kind.hidden && b.spec.driver == "" }
