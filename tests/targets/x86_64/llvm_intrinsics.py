"""Print the declaration of each x86 intrinsic that LLVM 19 has with fixed types, by asking its library."""

import ctypes

if __name__ == "__main__":
    llvm = ctypes.CDLL("libLLVM.so.19.1")
    for name in ("LLVMModuleCreateWithName", "LLVMGetIntrinsicDeclaration"):
        getattr(llvm, name).restype = ctypes.c_void_p
    llvm.LLVMPrintValueToString.restype = ctypes.c_char_p
    module = ctypes.c_void_p(llvm.LLVMModuleCreateWithName(b""))
    first, last = [llvm.LLVMLookupIntrinsicID(name, len(name)) for name in (b"llvm.x86.addcarry.32", b"llvm.x86.xtest")]
    for number in range(first, last + 1):
        if not llvm.LLVMIntrinsicIsOverloaded(number):
            declaration = llvm.LLVMGetIntrinsicDeclaration(module, number, None, 0)
            print(llvm.LLVMPrintValueToString(ctypes.c_void_p(declaration)).decode())
