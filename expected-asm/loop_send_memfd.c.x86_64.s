# asmgate golden, format 1
# function: loop_send_memfd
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
   mov    qword ptr [rsp], rdx
   mov    qword ptr [rsp + 8], rcx
   mov    qword ptr [rsp + 0x10], r8
   test   rdi, rdi
   je     .L4
   mov    dword ptr [rsp + 0x1c], esi
   mov    rbp, rdi
   mov    r13, r9
   xor    r15d, r15d
   jmp    .L2
 .L1:
┌  add    r15, qword ptr [r12]
│  sub    rbp, 1
│  je     .L3
│.L2:                                  <- loop of 35 instructions
│  mov    eax, 0x13f
│  lea    rdi, [rip + .rodata]  ; "payload"
│  xor    esi, esi
│  syscall                             <- every trip makes the memfd_create system call
│  mov    rdx, qword ptr [rsp + 8]
│  mov    rsi, qword ptr [rsp]
│  mov    edi, eax
│  mov    r14, rax
│  mov    r12d, eax
│  call   write                        <- every trip calls write
│  xor    edx, edx
│  mov    rsi, r13
│  mov    rbx, rax
│  mov    rax, qword ptr [r13 + 0x20]
│  mov    dword ptr [rax + 0x10], r14d
│  mov    r14d, dword ptr [rsp + 0x1c]
│  mov    edi, r14d
│  call   sendmsg                      <- every trip calls sendmsg
│  mov    edi, r12d
│  add    rbx, rax
│  call   close                        <- every trip calls close
│  mov    r12, qword ptr [rsp + 0x10]
│  mov    edx, 8
│  mov    edi, r14d
│  cdqe
│  mov    rsi, r12
│  add    rbx, rax
│  call   read                         <- every trip calls read
│  add    rbx, rax
│  add    r15, rbx                     <- folds the result into the accumulator (r15)
│  test   rax, rax
└  jg     .L1                          <- excused: only a failed call takes one side
 .L3:
   add    rsp, 0x28
   mov    rax, r15
   pop    rbx
   pop    rbp
   pop    r12
   pop    r13
   pop    r14
   pop    r15
   ret                                 <- returns it; returns the accumulator
 .L4:
   xor    r15d, r15d
   jmp    .L3
