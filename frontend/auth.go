package frontend

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/xdg-go/scram"
)

const scramPlain, scramBound = "SCRAM-SHA-256", "SCRAM-SHA-256-PLUS"

var errGSS = fatal(featureNotSupported, "the source asks for GSSAPI or SSPI authentication, which accelproxy cannot pass on")

// authenticate lets the source question the client, starting from the source's first message.
func (l *login) authenticate(ctx context.Context, message []byte) (err error) {
	for checked := false; err == nil; {
		request := authRequest(message)
		if request >= 0 && !checked {
			if err := l.checkChallenge(ctx, request); err != nil {
				return err
			}
			checked = true
		}
		switch {
		case message[0] == 'E':
			return errors.Join(io.EOF, l.tell(message))
		case message[0] != 'R' || request == pgproto3.AuthTypeSASLFinal:
			err = l.tell(message)
		case request == pgproto3.AuthTypeOk:
			return l.tell(message)
		case request == pgproto3.AuthTypeSASL:
			err = l.beginSASL(message)
		case request == pgproto3.AuthTypeCleartextPassword, request == pgproto3.AuthTypeMD5Password, request == pgproto3.AuthTypeSASLContinue:
			err = l.relayChallenge(message)
		default:
			return errGSS
		}
		if err == nil {
			message, err = readFrame(l.backend.Conn(), 1, maxLoginMessage)
		}
	}
	return err
}

func authRequest(message []byte) int64 {
	if message[0] != 'R' || len(message) < headerSize+4 {
		return -1
	}
	return int64(binary.BigEndian.Uint32(message[headerSize:]))
}

// beginSASL deals with channel binding, which cannot span two TLS sessions.
func (l *login) beginSASL(message []byte) error {
	var offer pgproto3.AuthenticationSASL
	if err := offer.Decode(message[headerSize:]); err != nil {
		return err
	}
	bound := slices.Index(offer.AuthMechanisms, scramBound)
	switch {
	case bound < 0:
		return l.relayChallenge(message)
	case l.client.TLS() == nil:
		offer.AuthMechanisms = slices.Delete(offer.AuthMechanisms, bound, bound+1)
		return l.relayChallenge(encode(nil, &offer))
	case l.presentsSourceCertificate():
		return l.relayChallenge(message)
	}
	// Without the offer, the client would say that it could have bound, and the source would see a downgrade.
	reply, err := l.ask(encode(nil, &pgproto3.AuthenticationCleartextPassword{}))
	if err != nil {
		return err
	}
	return l.runSCRAM(string(bytes.TrimSuffix(reply[headerSize:], nul)))
}

func (l *login) presentsSourceCertificate() bool {
	ours := l.settings.TLS.Certificates
	return l.backend.TLS() != nil && len(ours) == 1 &&
		bytes.Equal(ours[0].Certificate[0], l.backend.TLS().ConnectionState().PeerCertificates[0].Raw)
}

// runSCRAM proves the client's password to the source, bound to the source's certificate where that has a hash.
func (l *login) runSCRAM(password string) error {
	client, err := scram.SHA256.NewClient("", password, "")
	if err != nil {
		// PostgreSQL takes a password that SASLprep refuses as it is.
		if client, err = scram.SHA256.NewClientUnprepped("", password, ""); err != nil {
			return err
		}
	}
	client = client.WithMinIterations(1) // The source's scram_iterations decides.
	talk, mechanism := client.NewConversation(), scramPlain
	if l.backend.TLS() != nil {
		state := l.backend.TLS().ConnectionState()
		if binding, err := scram.NewTLSServerEndpointBinding(&state); err == nil {
			talk, mechanism = client.NewConversationWithChannelBinding(binding), scramBound
		}
	}
	text, err := talk.Step("")
	reply := encode(nil, &pgproto3.SASLInitialResponse{AuthMechanism: mechanism, Data: []byte(text)})
	for err == nil && !talk.Done() {
		challenge, failure := l.answer(reply)
		if failure != nil {
			return failure
		}
		text, err = talk.Step(string(challenge))
		reply = encode(nil, &pgproto3.SASLResponse{Data: []byte(text)})
	}
	if err != nil {
		return fatal(invalidAuthorization, "the source failed SCRAM authentication: %v", err)
	}
	return nil
}

// answer sends the source one step of SCRAM and returns its next.
func (l *login) answer(reply []byte) ([]byte, error) {
	if _, err := l.backend.Conn().Write(reply); err != nil {
		return nil, err
	}
	message, err := readFrame(l.backend.Conn(), 1, maxLoginMessage)
	if err != nil {
		return nil, err
	}
	if authRequest(message) < 0 {
		return nil, errors.Join(io.EOF, l.tell(message))
	}
	return message[headerSize+4:], nil
}

func (l *login) relayChallenge(challenge []byte) error {
	reply, err := l.ask(challenge)
	if err == nil {
		_, err = l.backend.Conn().Write(reply)
	}
	return err
}

func (l *login) ask(challenge []byte) ([]byte, error) {
	if err := l.tell(challenge); err != nil {
		return nil, err
	}
	reply, err := readFrame(l.client.Conn(), 1, maxLoginMessage)
	if err == nil && reply[0] != 'p' {
		return nil, fatal(protocolViolation, "expected password response, got message type %d", reply[0])
	}
	return reply, err
}
