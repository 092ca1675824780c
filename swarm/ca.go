package swarm

import (
	"crypto/tls"
	"crypto/x509"
	"time"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/errs"
)

// signingCA is the root that a spec asks for. The zero value asks for none.
type signingCA struct {
	certificate *x509.Certificate
	cert, key   string // clean PEM
}

func parseSigningCA(problems *errs.Problems, spec ClusterSpec) signingCA {
	hasKey := spec.SigningCAKey.Reveal() != ""
	if spec.SigningCACert == "" {
		if hasKey {
			problems.Add("signingCAKey", "needs its certificate; set SigningCACert")
		}
		return signingCA{}
	}

	var ca signingCA
	var err error
	if ca.certificate, err = parseCertificate(spec.SigningCACert); err != nil {
		problems.Add("signingCACert", "%v", err)
	} else if ca.cert = encodeCertificate(ca.certificate); !ca.certificate.IsCA {
		problems.Add("signingCACert", "is not the certificate of a CA")
	}

	if !hasKey {
		if len(spec.ExternalCAs) == 0 {
			problems.Add("signingCACert", "needs its key; set SigningCAKey, or the ExternalCAs that sign with it")
		}
	} else if ca.key, err = parseKey(spec.SigningCAKey.Reveal()); err != nil {
		problems.Add("signingCAKey", "%v", err)
	} else if _, err := tls.X509KeyPair([]byte(ca.cert), []byte(ca.key)); err != nil && ca.cert != "" {
		problems.Add("signingCAKey", "is not the key of SigningCACert (%v)", err)
	}
	return ca
}

// apply adds the root to next where the update needs it, and returns the changes of the rotation
// that the update then starts, if any.
func (ca signingCA) apply(live engine.ClusterInfo, next *engine.CAConfig) ([]ensure.Change, error) {
	current, wanted := fingerprint(live.TLSInfo.TrustRoot), fingerprint(ca.cert)
	counterChanged := next.ForceRotate != live.Spec.CAConfig.ForceRotate
	switch {
	case wanted == "" && counterChanged:
		return rotation(current, "(generated)"), nil
	case wanted == "" || wanted == current && !counterChanged:
		return nil, nil
	}

	// A new counter without the certificate would replace the wanted root with a generated root.
	next.SigningCACert, next.SigningCAKey = ca.cert, ca.key
	if wanted == current {
		return nil, nil
	}
	return rotation(current, wanted), ca.checkLifetime()
}

// checkLifetime applies only to a new root: the swarm's present root may be close to its expiry.
func (ca signingCA) checkLifetime() error {
	const minLifetime = 365 * 24 * time.Hour
	if ca.certificate != nil && time.Until(ca.certificate.NotAfter) < minLifetime {
		return errs.Invalid("signingCACert", "expires on %s, and a new root must have a year left",
			ca.certificate.NotAfter.Format(time.DateOnly))
	}
	return nil
}

func rotation(from, to string) []ensure.Change {
	return []ensure.Change{
		{Path: "signingCACert", Action: ensure.Updated, Before: from, After: to},
		secretChange("workerToken", ensure.Updated),
		secretChange("managerToken", ensure.Updated),
	}
}
