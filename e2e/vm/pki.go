package vm

import (
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"math/big"
	"time"

	"github.com/samber/lo"
)

// The cluster's CA comes from a fixed seed, so a cached layer that holds it stays valid.
var (
	caKey      = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	caTemplate = &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "kubernetes"},
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}

	// CA is the cluster's certificate authority, as PEM.
	CA = sign(*caTemplate, caKey.Public())
)

// sign returns a PEM certificate that is valid whatever the guest's clock says.
func sign(cert x509.Certificate, key crypto.PublicKey) []byte {
	cert.NotBefore = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	cert.NotAfter = cert.NotBefore.AddDate(80, 0, 0)
	der := lo.Must(x509.CreateCertificate(rand.Reader, &cert, caTemplate, key, caKey))
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

func keyPEM(key crypto.PrivateKey) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: lo.Must(x509.MarshalPKCS8PrivateKey(key))})
}
