package bodyscan

// The other ways to pay that a body can show.
const (
	RailMPP               = "mpp"
	RailEVMRPC            = "evm-rpc"
	RailSolanaRPC         = "solana-rpc"
	RailGatewayWithdrawal = "circle-withdrawal"
)

// Place is the kind of spot in which a payment stands.
type Place uint8

// The places.
const (
	Elsewhere Place = iota
	MCP
	A2A
	Facilitator
)

// marks is what has been seen in one object.
type marks uint16

const (
	hasVersion marks = 1 << iota
	hasPayload
	hasLongRun      // at any depth: a nonce or a signature
	hasTerms        // the fields that a wallet signs
	hasTermsInChild // one level down
	hasSignature
	hasPlaceholder // at any depth: a signature that an example has left out
	hasSecret      // at any depth: any other signature, or a string that could hold one
	hasBare        // at any depth: terms and their signature, not yet known to be in a payment
)

func (m marks) all(wanted marks) bool { return m&wanted == wanted }

// inherited are the marks that an object or array hands to its parent.
const inherited = hasLongRun | hasPlaceholder | hasSecret

func (m marks) isPayment() bool {
	isExample := m.all(hasPlaceholder) && !m.all(hasSecret)
	return m.all(hasVersion|hasPayload|hasLongRun) && !isExample
}

func (m marks) isSigned() bool {
	return m.all(hasBare) || m.all(hasSignature|hasTerms) || m.all(hasSignature|hasTermsInChild)
}

// role is what the value of a key may reveal.
type role uint8

const (
	roleMethod role = iota + 1
	roleSignature
	roleTransaction
	roleSchema
)

// key is the meaning of an object's key.
type key struct {
	marks marks
	role  role
	place Place
	rail  string
}

// reserved reports whether any object under the key is meant as a payment, however poor a one.
func (k *key) reserved() bool { return k != nil && (k.place == MCP || k.place == A2A) }

// telltale reports whether the key is one of those without which nothing is ever found.
func (k *key) telltale() bool {
	return k.marks&(hasVersion|hasTerms) != 0 || k.reserved() || k.rail != ""
}

// keys is in lower case. Python also reads snake_case, and Go takes a long s for an s.
var keys = map[string]*key{
	"x402version": {marks: hasVersion}, "x402_version": {marks: hasVersion}, "x402verſion": {marks: hasVersion},
	"payload":     {marks: hasPayload},
	"validbefore": {marks: hasTerms}, "valid_before": {marks: hasTerms},
	"permit2authorization": {marks: hasTerms}, "permit2_authorization": {marks: hasTerms},
	"maxclaimableamount": {marks: hasTerms},

	"method": {role: roleMethod}, "signature": {role: roleSignature}, "properties": {role: roleSchema},
	"transaction": {role: roleTransaction}, "opentransaction": {role: roleTransaction},

	"x402/payment": {place: MCP}, "x402.payment.payload": {place: A2A},
	"paymentpayload": {place: Facilitator}, "paymentheader": {place: Facilitator},

	"org.paymentauth/credential": {rail: RailMPP}, "burnintent": {rail: RailGatewayWithdrawal},
}

// methods names, in lower case, the JSON-RPC methods that send a transaction or hand a signed one to a node.
var methods = map[string]string{
	"eth_sendrawtransaction": RailEVMRPC, "eth_sendrawtransactionsync": RailEVMRPC,
	"eth_sendrawtransactionconditional": RailEVMRPC, "eth_sendtransaction": RailEVMRPC,
	"eth_sendprivatetransaction": RailEVMRPC, "eth_sendprivaterawtransaction": RailEVMRPC,
	"eth_senduseroperation": RailEVMRPC, "eth_sendbundle": RailEVMRPC, "eth_callbundle": RailEVMRPC,
	"mev_sendbundle": RailEVMRPC, "mev_simbundle": RailEVMRPC, "trace_rawtransaction": RailEVMRPC,
	"personal_sendtransaction": RailEVMRPC, "wallet_sendcalls": RailEVMRPC,
	"wallet_sendtransaction": RailEVMRPC, "wallet_sendpreparedcalls": RailEVMRPC,

	"sendtransaction": RailSolanaRPC, "sendbundle": RailSolanaRPC,
	"simulatetransaction": RailSolanaRPC, "simulatebundle": RailSolanaRPC,
}

// sponsoredPrefix starts, in base64, a Solana transaction with two signatures of which the first is left empty.
const sponsoredPrefix = "AgAAAAAAAAAA"

// lookUp finds the content of a JSON string in a table, ignoring ASCII case.
func lookUp[T any](table map[string]T, content []byte) (found T) {
	const shortestWord, longestWord = len("method"), 40
	if len(content) < shortestWord || len(content) > longestWord*unicodeEscapeBytes {
		return found
	}
	var lower [longestWord]byte
	if content = unescape(content); len(content) > len(lower) {
		return found
	}
	for i, c := range content {
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		lower[i] = c
	}
	return table[string(lower[:len(content)])]
}
