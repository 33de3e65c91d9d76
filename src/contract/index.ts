export { type ContractCheck, deviceContract, type OpenDevice } from './contract.js';
