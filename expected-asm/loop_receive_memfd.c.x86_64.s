# asmgate golden, format 1
# function: loop_receive_memfd
# arch: x86_64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

    push   r15
    push   r14
    push   r13
    push   r12
    push   rbp
    push   rbx
    sub    rsp, 0x28
    mov    qword ptr [rsp + 0x10], rcx
    mov    qword ptr [rsp + 0x18], r8
    test   rdi, rdi
    je     .L5
    mov    dword ptr [rsp + 0xc], esi
    shr    rcx, 3
    mov    r12, rdi
    mov    r14, rdx
    mov    r15, rcx
    xor    ebp, ebp
    nop    dword ptr [rax]
  .L1:                                  <- loop of 44 instructions
┌   mov    edi, dword ptr [rsp + 0xc]
│   xor    edx, edx
│   mov    rsi, r14
│   call   recvmsg                      <- every trip calls recvmsg
│   add    rbp, rax                     <- folds the result into the accumulator (rbp)
│   test   rax, rax
│   jle    .L4                          <- excused: only a failed call takes one side
│   mov    rax, qword ptr [r14 + 0x20]
│   mov    rsi, qword ptr [rsp + 0x10]
│   xor    edi, edi
│   xor    r9d, r9d
│   mov    ecx, 0x8001
│   mov    edx, 1
│   mov    r13d, dword ptr [rax + 0x10]
│   mov    r8d, r13d
│   call   mmap                         <- every trip calls mmap
│   mov    rdi, rax
│   cmp    rax, -1
│   je     .L4
│   xor    ecx, ecx
│   test   r15, r15
│   je     .L3
│   xor    edx, edx
│   nop    dword ptr [rax + rax]
│ .L2:                                  <- loop of 4 instructions
│┌  add    rcx, qword ptr [rdi + rdx*8]
││  add    rdx, 8
││  cmp    rdx, r15
│└  jb     .L2
│ .L3:
│   mov    rax, qword ptr [rsp + 0x18]
│   mov    rsi, qword ptr [rsp + 0x10]
│   mov    qword ptr [rax], rcx
│   call   munmap                       <- every trip calls munmap
│   mov    edi, r13d
│   movsxd rbx, eax
│   call   close                        <- every trip calls close
│   mov    rsi, qword ptr [rsp + 0x18]
│   mov    edi, dword ptr [rsp + 0xc]
│   mov    edx, 8
│   cdqe
│   add    rbx, rax
│   call   write                        <- every trip calls write
│   add    rbp, rbx
│   add    rbp, rax                     <- folds the result into the accumulator (rbp)
│   sub    r12, 1
└   jne    .L1
  .L4:
    add    rsp, 0x28
    mov    rax, rbp
    pop    rbx
    pop    rbp
    pop    r12
    pop    r13
    pop    r14
    pop    r15
    ret                                 <- returns the accumulator; returns it
  .L5:
    xor    ebp, ebp
    jmp    .L4
