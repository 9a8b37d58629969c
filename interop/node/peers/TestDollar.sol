// SPDX-License-Identifier: Apache-2.0
pragma solidity ^0.8.26;

import {ERC20} from "@openzeppelin/contracts/token/ERC20/ERC20.sol";
import {ERC3009} from "@openzeppelin/contracts/token/ERC20/extensions/draft-ERC3009.sol";
import {EIP712} from "@openzeppelin/contracts/utils/cryptography/EIP712.sol";
import {SignatureChecker} from "@openzeppelin/contracts/utils/cryptography/SignatureChecker.sol";

/// A six-decimal EIP-3009 token that anyone may mint.
contract TestDollar is ERC3009 {
    constructor(string memory domainName, string memory domainVersion)
        ERC20("", "")
        EIP712(domainName, domainVersion)
    {}

    // The code is copied to other addresses without its storage, so the name comes from the immutable domain.
    function name() public view override returns (string memory) {
        return _EIP712Name();
    }

    function version() external view returns (string memory) {
        return _EIP712Version();
    }

    function decimals() public pure override returns (uint8) {
        return 6;
    }

    /// The form that USDC has for smart wallets.
    function transferWithAuthorization(
        address from,
        address to,
        uint256 value,
        uint256 validAfter,
        uint256 validBefore,
        bytes32 nonce,
        bytes memory signature
    ) external {
        bytes32 message =
            keccak256(abi.encode(TRANSFER_WITH_AUTHORIZATION_TYPEHASH, from, to, value, validAfter, validBefore, nonce));
        require(SignatureChecker.isValidSignatureNow(from, _hashTypedDataV4(message), signature));
        _transferWithAuthorization(from, to, value, validAfter, validBefore, nonce);
    }

    function mint(address to, uint256 amount) external {
        _mint(to, amount);
    }
}
