package eip712

import (
	"github.com/ethereum/go-ethereum/common"

	"github.com/safe4-proxy/safe4/x402/internal/contract"
)

const (
	transferFields        = "(address from,address to,uint256 value,uint256 validAfter,uint256 validBefore,bytes32 nonce)"
	permitFields          = "(TokenPermissions permitted,address spender,uint256 nonce,uint256 deadline"
	permissionsDefinition = "TokenPermissions(address token,uint256 amount)"
	exactDefinition       = "Witness(address to,uint256 validAfter)"
	uptoDefinition        = "Witness(address to,address facilitator,uint256 validAfter)"
	depositDefinition     = "DepositWitness(bytes32 channelId)"
	witnessedPermit       = "PermitWitnessTransferFrom" + permitFields
)

// A token's own messages: the two of EIP-3009, and EIP-2612's.
var (
	Transfer    = newType("TransferWithAuthorization" + transferFields)
	Receive     = newType("ReceiveWithAuthorization" + transferFields)
	TokenPermit = newType("Permit(address owner,address spender,uint256 value,uint256 nonce,uint256 deadline)")
)

// Permit2's messages, and their parts.
var (
	Permissions    = newType(permissionsDefinition)
	ExactWitness   = newType(exactDefinition)
	UptoWitness    = newType(uptoDefinition)
	DepositWitness = newType(depositDefinition)

	PlainPermit   = newType("PermitTransferFrom" + permitFields + ")" + permissionsDefinition)
	ExactPermit   = newType(witnessedPermit + ",Witness witness)" + permissionsDefinition + exactDefinition)
	UptoPermit    = newType(witnessedPermit + ",Witness witness)" + permissionsDefinition + uptoDefinition)
	DepositPermit = newType(witnessedPermit + ",DepositWitness witness)" + depositDefinition + permissionsDefinition)
)

// What auth-capture hashes into a nonce.
var (
	PaymentInfo = newType("PaymentInfo(address operator,address payer,address receiver,address token," +
		"uint120 maxAmount,uint48 preApprovalExpiry,uint48 authorizationExpiry,uint48 refundExpiry," +
		"uint16 minFeeBps,uint16 maxFeeBps,address feeReceiver,uint256 salt)")
	SaltBinding = newType("x402AuthCaptureSaltBinding(address receiverAuthorizer,address policy,uint256 saltNonce)")
)

// The messages of batch-settlement.
var (
	ChannelConfig = newType("ChannelConfig(address payer,address payerAuthorizer,address receiver," +
		"address receiverAuthorizer,address token,uint40 withdrawDelay,bytes32 salt)")
	Voucher = newType("Voucher(bytes32 channelId,uint128 maxClaimableAmount)")
)

var (
	versionedDomain   = newType("EIP712Domain(string name,string version,uint256 chainId,address verifyingContract)")
	unversionedDomain = newType("EIP712Domain(string name,uint256 chainId,address verifyingContract)")
)

// NewDomain makes the separator of a contract that has a name and a version.
func NewDomain(name, version string, chainID uint64, address common.Address) Domain {
	return versionedDomain.Hash(text(name), text(version), Uint64(chainID), Address(address))
}

// Permit2Domain is Permit2's separator on a chain.
func Permit2Domain(chainID uint64) Domain {
	return unversionedDomain.Hash(text("Permit2"), Uint64(chainID), Address(contract.Permit2))
}

// BatchDomain is batch-settlement's separator on a chain.
func BatchDomain(chainID uint64) Domain {
	return NewDomain("x402 Batch Settlement", "1", chainID, contract.Batch.Address)
}

// GatewayDomain is the separator of one of Circle Gateway's wallets.
func GatewayDomain(chainID uint64, wallet common.Address) Domain {
	return NewDomain(contract.GatewayName, "1", chainID, wallet)
}
