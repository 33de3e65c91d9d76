#include "platform/windows/addon/readings.h"

#include <array>
#include <memory>
#include <optional>
#include <vector>

#include "base/json.h"
#include "platform/windows/system.h"

// This header needs windows.h before it.
#include <dxgi.h>

namespace hostfence {
namespace {

constexpr const wchar_t* kDisplayClass =
    LR"(SYSTEM\CurrentControlSet\Control\Class\{4d36e968-e325-11ce-bfc1-08002be10318})";

std::string textAt(HKEY key, const wchar_t* adapter, const wchar_t* name) {
  std::array<wchar_t, 1024> text{};
  DWORD bytes = sizeof text;
  const LSTATUS status =
      RegGetValueW(key, adapter, name, RRF_RT_REG_SZ, nullptr, text.data(), &bytes);
  return status == ERROR_SUCCESS ? toUtf8(text.data()) : "";
}

// Drivers write the size as a number, or as four or eight raw bytes.
std::optional<uint64_t> numberAt(HKEY key, const wchar_t* adapter, const wchar_t* name) {
  uint64_t number = 0;
  DWORD bytes = sizeof number;
  constexpr DWORD kTypes = RRF_RT_REG_QWORD | RRF_RT_REG_DWORD | RRF_RT_REG_BINARY;
  const LSTATUS status = RegGetValueW(key, adapter, name, kTypes, nullptr, &number, &bytes);
  return status == ERROR_SUCCESS && (bytes == 4 || bytes == 8) ? std::optional(number)
                                                               : std::nullopt;
}

template <typename Interface>
auto owned(Interface* object) {
  const auto release = [](Interface* own) { own->Release(); };
  return std::unique_ptr<Interface, decltype(release)>(object);
}

}  // namespace

std::string readMemoryStatus() {
  MEMORYSTATUSEX status{};
  status.dwLength = sizeof status;
  GlobalMemoryStatusEx(&status);
  return json::Object()
      .number("ramBytes", status.ullTotalPhys)
      .number("availableBytes", status.ullAvailPhys)
      .number("commitFreeBytes", status.ullAvailPageFile)
      .str();
}

std::string readRegisteredAdapters() {
  HKEY key = nullptr;
  if (RegOpenKeyExW(HKEY_LOCAL_MACHINE, kDisplayClass, 0, KEY_READ, &key) != ERROR_SUCCESS)
    return "[]";
  const std::unique_ptr<HKEY__, decltype(&RegCloseKey)> closer(key, RegCloseKey);
  std::vector<std::string> adapters;
  std::array<wchar_t, 256> name{};
  for (DWORD index = 0; RegEnumKeyW(key, index, name.data(), name.size()) == ERROR_SUCCESS;
       ++index) {
    json::Object adapter;
    adapter.text("name", textAt(key, name.data(), L"DriverDesc"))
        .text("hardwareId", textAt(key, name.data(), L"MatchingDeviceId"));
    if (const auto bytes = numberAt(key, name.data(), L"HardwareInformation.qwMemorySize"))
      adapter.number("memoryBytes", *bytes);
    adapters.push_back(adapter.str());
  }
  return json::array(adapters);
}

std::string readDxgiAdapters() {
  auto* const create =
      functionIn<decltype(CreateDXGIFactory1)>(systemLibrary(L"dxgi.dll"), "CreateDXGIFactory1");
  void* created = nullptr;
  if (!create || FAILED(create(__uuidof(IDXGIFactory1), &created))) return "null";
  const auto factory = owned(static_cast<IDXGIFactory1*>(created));
  std::vector<std::string> adapters;
  IDXGIAdapter1* next = nullptr;
  for (UINT index = 0; SUCCEEDED(factory->EnumAdapters1(index, &next)); ++index) {
    DXGI_ADAPTER_DESC1 facts{};
    if (FAILED(owned(next)->GetDesc1(&facts))) continue;
    adapters.push_back(json::Object()
                           .text("name", toUtf8(facts.Description))
                           .number("vendor", facts.VendorId)
                           .number("device", facts.DeviceId)
                           .number("dedicatedBytes", facts.DedicatedVideoMemory)
                           .number("sharedBytes", facts.SharedSystemMemory)
                           .str());
  }
  return json::array(adapters);
}

}  // namespace hostfence
