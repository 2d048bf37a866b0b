package transport

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"

	"edged/stream"
)

// NewTLS returns the settings that every connection starts from.
func NewTLS() *tls.Config { return &tls.Config{MinVersion: tls.VersionTLS12} }

// ReadTLS reads a `tls` map, and returns nil if it is absent. The files' contents are then part of s.Canonical.
func ReadTLS(s stream.Setting) *tls.Config {
	ca, cert, key := s.Key("ca").File(), s.Key("cert").File(), s.Key("key").File()
	config := NewTLS()
	config.ServerName = s.Key("server_name").Text()
	for _, protocol := range s.Key("alpn").List() {
		config.NextProtos = append(config.NextProtos, protocol.Text())
	}
	if s.Shape() == stream.Absent {
		return nil
	}
	if err := Trust(config, ca, nil, nil); err != nil {
		s.Key("ca").Fail(err.Error(), "name a file that starts with -----BEGIN CERTIFICATE-----")
	}
	switch hasCert, hasKey := s.Key("cert").Shape() != stream.Absent, s.Key("key").Shape() != stream.Absent; {
	case hasCert != hasKey:
		s.Fail("cert and key go together", "name both files")
	case len(cert) > 0 && len(key) > 0:
		if err := Trust(config, nil, cert, key); err != nil {
			s.Key("cert").Fail(err.Error(), "name a PEM certificate and its own unencrypted PEM key")
		}
	}
	return config
}

// Trust sets the authorities to trust and the certificate to show, all PEM. Each may be empty.
func Trust(config *tls.Config, ca, cert, key []byte) error {
	if len(ca) > 0 {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(ca) {
			return errors.New("the ca file holds no PEM certificate")
		}
	}
	if len(cert)+len(key) > 0 {
		pair, err := tls.X509KeyPair(cert, key)
		if err != nil {
			return fmt.Errorf("the certificate and key cannot be used: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return nil
}

// Advise adds the likely fix to an error from a TLS handshake. Other errors are returned as they are.
func Advise(err error) error {
	var (
		unknown x509.UnknownAuthorityError
		name    x509.HostnameError
		invalid x509.CertificateInvalidError
		header  tls.RecordHeaderError
	)
	switch {
	case errors.As(err, &unknown):
		return fmt.Errorf("%w; name the authority's certificate in tls.ca", err)
	case errors.As(err, &name):
		return fmt.Errorf("%w; use that name in the url, or set tls.server_name", err)
	case errors.As(err, &invalid) && invalid.Reason == x509.Expired:
		return fmt.Errorf("%w; check this machine's clock", err)
	case errors.As(err, &header):
		return fmt.Errorf("%w; this port does not speak TLS, so check the url's scheme and port", err)
	}
	return err
}
